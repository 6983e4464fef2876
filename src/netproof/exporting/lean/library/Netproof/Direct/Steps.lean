import Netproof.Direct.Changes
/-! The direct checker. It takes a certificate's steps one at a time, and works out every bound itself. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

inductive Step
  | change (changes : List Change)
  /-- `rises` says whether `value` itself belongs to the upper half. -/
  | split (i : Nat) (value : Rat) (rises belowFirst : Bool)
  /-- Prove one case alone, then the others. -/
  | focus (case : Nat)
  /-- Prove the cell where `terms·h + constant ≥ 0`, and then where it is at most 0. -/
  | assume (terms : List (Nat × Rat)) (constant : Rat)
  /-- Without a case, the constraints alone cannot be met. -/
  | refute (case : Option Nat) (weights : List Rat) (scale : Nat) (multipliers : Multipliers)
  /-- Close every case, by halving the codes of these quantisers and renewing the variables from `first` on. -/
  | exhaust (quantisers : List Nat) (first : Nat)
  /-- For a region with no case. -/
  | done

structure Checker where
  system : System
  quick : Level
  careful : Thunk Level
  isParallel : Bool

def System.checker (s : System) (quick careful : Precision) (isParallel : Bool) : Checker :=
  ⟨s, s.level quick, .mk fun _ => s.level careful, isParallel⟩

/-- A cell that is still to be proved. -/
structure Pending where
  quick : Task Box
  careful : Thunk Box
  cases : List Nat
  /-- Rows that every case has, after its own. The latest comes first. -/
  lemmas : List Condition
  /-- The longest lists of changes that led here, as one. -/
  sweep : Thunk (List Change)

def Condition.reversed (c : Condition) : Condition := ⟨c.terms.map fun t => (t.1, -1 * t.2), -1 * c.constant, false⟩

theorem Condition.met_or_reversed (terms constant) (h : Nat → R) :
    Met ⟨terms, constant, false⟩ h ∨ (reversed ⟨terms, constant, false⟩).Met h := by
  simp only [reversed, Met, total_map, ofRat_mul, Semiring.mul_assoc, total_scale, ofRat_neg, ofRat_ofNat]
  grind

def Checker.after {α β : Type} (c : Checker) (task : Task α) (f : α → β) : Task β :=
  if c.isParallel then task.map f else .pure (f task.get)

theorem Checker.get_after {α β : Type} (c : Checker) (task : Task α) (f : α → β) : (c.after task f).get = f task.get := by
  unfold after; split <;> rfl

def merged (earlier later : List Change) : List Change :=
  if earlier.length = later.length then earlier.zipWith Change.following later else if earlier.length < later.length then later else earlier

def Checker.half (c : Checker) (cell : Pending) (i : Nat) (value : Rat) (rises keepsBelow : Bool) : Pending :=
  { cell with
    quick := c.after cell.quick (·.half c.quick.toPrecision i value rises keepsBelow)
    careful := .mk fun _ => cell.careful.get.half c.careful.get.toPrecision i value rises keepsBelow }

/-- The quantiser that has the most codes left, with the tie in the middle of those. -/
def Box.widest (box : Box) (quantisers : List Nat) : Option (Nat × Rat × Bool) :=
  Prod.snd <| quantisers.foldl (init := ((0 : Int), none)) fun best i =>
    match box[i]!.form.outline with
    | .stairs s =>
      let (first, last) := (s.firstOn (.ofInt box[i]!.argument.lower), s.lastOn (.ofInt box[i]!.argument.upper))
      if best.1 < last - first then (last - first, some (i, s.tieAbove ((first + last) / 2), s.rises ((first + last) / 2))) else best
    | _ => best

def Checker.exhausts (c : Checker) (quantisers : List Nat) (changes : List Change) (test : Setting → Box → Bool) :
    (fuel : Nat) → Box → Thunk Box → Bool
  | 0, _, _ => false
  | fuel + 1, box, careful =>
    let box := changes.foldl c.quick.apply box
    c.quick.passes box test || match box.widest quantisers with
      | none => c.careful.get.passes (changes.foldl c.careful.get.apply careful.get) test
      | some (i, tie, rises) => [true, false].all fun side => c.exhausts quantisers changes test fuel
          (box.half c.quick.toPrecision i tie rises side) (.mk fun _ => careful.get.half c.careful.get.toPrecision i tie rises side)

/-- After a miss, long numbers serve for the last bound, then for one sweep up to variable `last`, and only then for the whole path. -/
def Checker.mends (c : Checker) (cell : Pending) (box : Box) (last : Nat) (test : Setting → Box → Bool) : Bool :=
  let careful := c.careful.get
  let box := box.recast careful.toPrecision
  careful.passes box test || careful.passes ((cell.sweep.get.filter (·.index ≤ last)).foldl careful.apply box) test ||
    careful.passes cell.careful.get test

/-- Leave these cases open, if the test passes. It reads no variable after `last`. -/
def Checker.close (c : Checker) (cell : Pending) (rest : List Pending) (cases : List Nat) (last : Nat)
    (test : Setting → Box → Bool) : List Pending × Task Bool :=
  (if cases.isEmpty then rest else { cell with cases } :: rest,
    c.after cell.quick fun box => c.quick.passes box test || c.mends cell box last test)

/-- The cells that are left, and what has to come out true. -/
def Checker.step (c : Checker) : List Pending → Step → List Pending × Task Bool
  | [], _ => ([], .pure false)
  | cell :: rest, .change changes =>
    (⟨c.after cell.quick (changes.foldl c.quick.apply),
      .mk fun _ => changes.foldl c.careful.get.apply cell.careful.get, cell.cases, cell.lemmas,
      .mk fun _ => merged cell.sweep.get changes⟩ :: rest, .pure true)
  | cell :: rest, .split i value rises belowFirst =>
    (c.half cell i value rises belowFirst :: c.half cell i value rises (!belowFirst) :: rest, .pure true)
  | cell :: rest, .focus case =>
    ({ cell with cases := [case] } :: { cell with cases := cell.cases.erase case } :: rest, .pure true)
  | cell :: rest, .assume terms constant =>
    let row : Condition := ⟨terms, constant, false⟩
    ({ cell with lemmas := row.reversed :: cell.lemmas } :: { cell with lemmas := row :: cell.lemmas } :: rest,
      .pure true)
  | cell :: rest, .refute case weights scale multipliers =>
    let row := mixture (weights.zip (c.system.conditions case ++ cell.lemmas))
    let last := row.terms.foldl (max · ·.1) (multipliers.choices.head?.elim 0 (·.index))
    -- A near miss is mostly due to this last bound, so it first gets longer multipliers.
    c.close cell rest (case.elim [] cell.cases.erase) last fun setting box =>
      [scale, scale <<< 20].any (box.refutes setting row · multipliers)
  | cell :: rest, .exhaust quantisers first =>
    let changes := (List.range' first (c.system.equations.size - first)).map (.renew · none none)
    let test (setting) (box : Box) := cell.cases.all fun case => (c.system.conditions (some case)).any fun row =>
      box.refutes setting row (row.terms.foldl (Nat.lcm · ·.2.den) 1) ⟨box.size, [], []⟩
    (rest, c.after cell.quick (c.exhausts quantisers changes test 1000 · cell.careful))
  | cell :: rest, .done => c.close cell rest cell.cases c.system.equations.size fun _ _ => true

def System.start (s : System) : Pending := ⟨.pure #[], .mk fun _ => #[], List.range s.cases.length, [], .pure []⟩

def Checker.accepts (c : Checker) : List Step → List Pending → Bool
  | [], cells => cells.isEmpty
  | step :: later, cells => (c.step cells step).2.get && c.accepts later (c.step cells step).1

/-- The whole check, for the kernel. -/
def System.check (s : System) (quick careful : Precision) (steps : List Step) : Bool :=
  (s.checker quick careful false).accepts steps [s.start]

def System.Closes (s : System) (quick careful : Precision) (cells : List Pending) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
  ∀ run : Run R, s.Allows run → ∀ cell ∈ cells, run.Within quick cell.quick.get → run.Within careful cell.careful.get →
    (∀ row ∈ cell.lemmas, row.Met run.value) → s.Avoids run cell.cases

variable {s : System} {run : Run R} {box : Box} {quick careful : Precision} {isParallel : Bool}

/-- Every variable is fine, and the test passes on some cell that holds the run. -/
def System.Passes (s : System) (run : Run R) (test : Setting → Box → Bool) : Prop :=
  (∀ i < s.equations.size, run.fine i) ∧ ∃ (setting : Setting) (box : Box), setting.Suits run ∧ run.Within setting.toPrecision box ∧ test setting box

theorem System.passes_sound {p test} (allowed : s.Allows run) (within : run.Within p box) (passed : (s.level p).passes box test) :
    s.Passes run test := (within.passes passed).imp_right (⟨_, _, allowed.suits p, within, ·⟩)

theorem System.exhausts_sound (allowed : s.Allows run) {quantisers changes test fuel} {other : Thunk Box} (first : run.Within quick box)
    (second : run.Within careful other.get) (passed : (s.checker quick careful isParallel).exhausts quantisers changes test fuel box other) :
    s.Passes run test := by
  induction fuel generalizing box other with
  | zero => cases passed
  | succ _ ih =>
    have first := first.changed allowed changes
    rcases Bool.or_eq_true_iff.1 passed with passed | passed
    · exact passes_sound allowed first passed
    split at passed
    · exact passes_sound allowed (second.changed allowed changes) passed
    rename_i i tie rises _
    obtain ⟨side, half⟩ := run.exists_side i tie rises
    exact ih (other := .mk fun _ => _) (half first) (half second) (List.all_eq_true.1 passed side (by cases side <;> simp))

theorem System.close_sound {cell rest cases last test} (passed : ((s.checker quick careful isParallel).close cell rest cases last test).2.get)
    (closes : s.Closes quick careful ((s.checker quick careful isParallel).close cell rest cases last test).1)
    (shown : ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
      ∀ (run : Run R) (setting : Setting) box, setting.Suits run → run.Within setting.toPrecision box → test setting box →
        (∀ row ∈ cell.lemmas, row.Met run.value) → ∀ case ∈ cell.cases,
        (∀ row ∈ s.conditions case, row.Met run.value) → case ∈ cases) :
    s.Closes quick careful (cell :: rest) := by
  intro R _ _ _ _ _ _ run allowed
  have closes := closes R run allowed
  simp only [Checker.close, Checker.mends, Checker.get_after, Bool.or_eq_true] at passed closes
  refine List.forall_mem_cons.2 ⟨fun first second assumed => ?_, fun other member => closes other (by split <;> simp [member])⟩
  obtain ⟨fine, setting, box, suits, within, tested⟩ := passed.elim (passes_sound allowed first) <| (·.elim
    (·.elim (passes_sound allowed (first.recast _)) (passes_sound allowed ((first.recast _).changed allowed _)))
    (passes_sound allowed second))
  refine ⟨fine, fun case member met => ?_⟩
  have left := shown R run setting box suits within tested assumed case member met
  rw [if_neg (by simpa using List.ne_nil_of_mem left)] at closes
  exact (closes _ (.head _) first second assumed).2 case left met

theorem System.step_sound {cells step} (passed : ((s.checker quick careful isParallel).step cells step).2.get)
    (closes : s.Closes quick careful ((s.checker quick careful isParallel).step cells step).1) : s.Closes quick careful cells := by
  cases cells with
  | nil => cases passed
  | cons cell rest =>
    cases step with
    | done => exact close_sound passed closes fun _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ member _ => member
    | refute closed weights =>
      refine close_sound passed closes fun R _ _ _ _ _ _ run _ _ suits within refuted assumed case member met => ?_
      obtain ⟨_, _, refuted⟩ := List.any_eq_true.1 refuted
      have possible (met : ∀ row ∈ s.conditions closed, row.Met run.value) : False :=
        Box.refutes_sound suits within
          (mixture_met fun _ is => (List.mem_append.1 (List.of_mem_zip is).2).elim (met _) (assumed _)) refuted
      cases closed with
      | none => exact (possible fun row is => met row (List.mem_append_left _ (List.append_nil s.constraints ▸ is))).elim
      | some closed => exact (List.mem_erase_of_ne fun same : case = closed => possible (same ▸ met)).2 member
    | exhaust =>
      intro R _ _ _ _ _ _ run allowed
      refine List.forall_mem_cons.2 ⟨fun first second _ => ?_, closes R run allowed⟩
      simp only [Checker.step, Checker.get_after] at passed
      refine (exhausts_sound allowed first second passed).imp_right fun ⟨_, _, suits, within, tested⟩ case member met => ?_
      obtain ⟨row, is, refuted⟩ := List.any_eq_true.1 (List.all_eq_true.1 tested case member)
      exact Box.refutes_sound suits within (met row is) refuted
    | change changes =>
      intro R _ _ _ _ _ _ run allowed
      obtain ⟨here, later⟩ := List.forall_mem_cons.1 (closes R run allowed)
      exact List.forall_mem_cons.2 ⟨fun first second => here
        (by rw [Checker.get_after]; exact first.changed allowed _) (second.changed allowed _), later⟩
    | assume terms constant =>
      intro R _ _ _ _ _ _ run allowed
      obtain ⟨fails, others⟩ := List.forall_mem_cons.1 (closes R run allowed)
      obtain ⟨holds, later⟩ := List.forall_mem_cons.1 others
      refine List.forall_mem_cons.2 ⟨fun first second assumed => ?_, later⟩
      exact (Condition.met_or_reversed terms constant run.value).elim
        (fun met => holds first second (List.forall_mem_cons.2 ⟨met, assumed⟩))
        (fun met => fails first second (List.forall_mem_cons.2 ⟨met, assumed⟩))
    | focus chosen =>
      intro R _ _ _ _ _ _ run allowed
      obtain ⟨alone, others⟩ := List.forall_mem_cons.1 (closes R run allowed)
      obtain ⟨others, later⟩ := List.forall_mem_cons.1 others
      refine List.forall_mem_cons.2
        ⟨fun first second assumed => ⟨(alone first second assumed).1, fun case member => ?_⟩, later⟩
      by_cases same : case = chosen
      · exact (alone first second assumed).2 case (List.mem_singleton.2 same)
      · exact (others first second assumed).2 case ((List.mem_erase_of_ne same).2 member)
    | split i value rises belowFirst =>
      intro R _ _ _ _ _ _ run allowed
      have closes := closes R run allowed
      refine List.forall_mem_cons.2 ⟨fun first second => ?_, fun other is => closes other (.tail _ (.tail _ is))⟩
      obtain ⟨side, half⟩ := run.exists_side i value rises
      exact closes ((s.checker quick careful isParallel).half cell i value rises side)
        (by cases side <;> cases belowFirst <;> simp [Checker.step]) (by rw [Checker.half, Checker.get_after]; exact half first) (half second)

theorem System.closes_nil : s.Closes quick careful [] := fun _ _ _ _ _ _ _ _ _ => nofun

theorem System.safe_of_closes (closes : s.Closes quick careful [s.start]) : s.Safe :=
  fun R _ _ _ _ _ _ run allowed => closes R run allowed _ (.head _) nofun nofun nofun

theorem System.check_sound {steps} (accepted : s.check quick careful steps) : s.Safe := by
  refine safe_of_closes (quick := quick) (careful := careful) ?_
  unfold check at accepted
  generalize [s.start] = cells at accepted
  induction steps generalizing cells with
  | nil => exact List.isEmpty_iff.1 accepted ▸ closes_nil
  | cons _ _ ih =>
    obtain ⟨passed, later⟩ := Bool.and_eq_true_iff.1 accepted
    exact step_sound passed (ih _ later)

end Netproof
