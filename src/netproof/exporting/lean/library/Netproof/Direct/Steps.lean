import Netproof.Direct.Bounds
/-!
The direct checker. It takes a certificate's steps one at a time, and works out every bound itself.

Each cell is there twice: in short numbers, and lazily in long ones, for the rare refutation that
the short ones miss. `Task` and `Thunk` only say when a value is computed, never what it is.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

inductive Change
  | renew (i : Nat) (hint : Option Hint)
  | narrow (i : Nat) (flip : Bool) (reason : Reason) (stated : Option Int)

inductive Step
  | change (changes : List Change)
  | split (i : Nat) (value : Rat) (belowFirst : Bool)
  /-- Prove one case alone, then the others. -/
  | focus (case : Nat)
  /-- Prove the cell where `terms·h + constant ≥ 0`, and then where it is at most 0. -/
  | assume (terms : List (Nat × Rat)) (constant : Rat)
  /-- Without a case, the constraints alone cannot be met. -/
  | refute (case : Option Nat) (weights : List Rat) (scale stop : Nat) (choices : List Choice)
  /-- For a region with no case. -/
  | done

structure Level where
  precision : Precision
  prepared : Array Prepared

def System.level (s : System) (precision : Precision) : Level :=
  ⟨precision, s.equations.map (·.prepare precision.weightBits)⟩

def Level.apply (l : Level) (box : Box) : Change → Box
  | .renew i hint =>
    if !l.precision.isThorough && i < box.size && box[i]!.size == 0 then box
    else l.prepared[i]?.elim box (box.renew l.precision.grain · i hint)
  | .narrow i flip reason stated => box.narrow l.precision i flip reason stated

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

def Condition.reversed (c : Condition) : Condition := ⟨c.terms.map fun t => (t.1, -1 * t.2), -1 * c.constant, false⟩

theorem Condition.met_or_reversed (terms constant) (h : Nat → R) :
    Met ⟨terms, constant, false⟩ h ∨ (reversed ⟨terms, constant, false⟩).Met h := by
  simp only [reversed, Met, Combination.sumOf, id, total_map, ofRat_mul, Semiring.mul_assoc, total_scale,
    ofRat_neg, ofRat_ofNat]
  grind

def Checker.after {α β : Type} (c : Checker) (task : Task α) (f : α → β) : Task β :=
  if c.isParallel then task.map f else .pure (f task.get)

theorem Checker.get_after {α β : Type} (c : Checker) (task : Task α) (f : α → β) : (c.after task f).get = f task.get := by
  unfold after; split <;> rfl

def Checker.half (c : Checker) (cell : Pending) (i : Nat) (value : Rat) (keepsBelow : Bool) : Pending :=
  let quick := c.after cell.quick (·.half c.quick.precision.grain i value keepsBelow)
  ⟨quick, .mk fun _ => cell.careful.get.adopt c.careful.get.precision.grain i quick.get[i]?, cell.cases,
    cell.lemmas⟩

/-- Leave these cases open, if the test passes. A cell that ends must have every variable. -/
def Checker.close (c : Checker) (cell : Pending) (rest : List Pending) (cases : List Nat)
    (test : Precision → Box → Bool) : List Pending × Task Bool :=
  let passes precision (box : Box) := box.size == c.system.equations.size && test precision box
  (if cases.isEmpty then rest else { cell with cases } :: rest,
    c.after cell.quick fun box => passes c.quick.precision box || passes c.careful.get.precision cell.careful.get)

/-- The cells that are left, and what has to come out true. -/
def Checker.step (c : Checker) : List Pending → Step → List Pending × Task Bool
  | [], _ => ([], .pure false)
  | cell :: rest, .change changes =>
    (⟨c.after cell.quick (changes.foldl c.quick.apply),
      .mk fun _ => changes.foldl c.careful.get.apply cell.careful.get, cell.cases, cell.lemmas⟩ :: rest, .pure true)
  | cell :: rest, .split i value belowFirst =>
    (c.half cell i value belowFirst :: c.half cell i value (!belowFirst) :: rest, .pure true)
  | cell :: rest, .focus case =>
    ({ cell with cases := [case] } :: { cell with cases := cell.cases.erase case } :: rest, .pure true)
  | cell :: rest, .assume terms constant =>
    let row : Condition := ⟨terms, constant, false⟩
    ({ cell with lemmas := row.reversed :: cell.lemmas } :: { cell with lemmas := row :: cell.lemmas } :: rest,
      .pure true)
  | cell :: rest, .refute case weights scale stop choices =>
    c.close cell rest (case.elim [] cell.cases.erase) fun precision box =>
      box.refutes precision (mixture (weights.zip (c.system.conditions case ++ cell.lemmas))) scale stop choices
  | cell :: rest, .done => c.close cell rest cell.cases fun _ _ => true

def System.start (s : System) : Pending := ⟨.pure #[], .mk fun _ => #[], List.range s.cases.length, []⟩

def System.wellFormed (s : System) : Bool := s.equations.toList.zipIdx.all fun (e, i) => e.sum.readsBefore i

def Checker.accepts (c : Checker) : List Step → List Pending → Bool
  | [], cells => cells.isEmpty
  | step :: later, cells => (c.step cells step).2.get && c.accepts later (c.step cells step).1

/-- The whole check, for the kernel. -/
def System.check (s : System) (quick careful : Precision) (steps : List Step) : Bool :=
  s.wellFormed && (s.checker quick careful false).accepts steps [s.start]

def System.Closes (s : System) (cells : List Pending) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
  ∀ run : Run R, s.Allows run → ∀ cell ∈ cells, run.Within cell.quick.get → run.Within cell.careful.get →
    (∀ row ∈ cell.lemmas, row.Met run.h) → s.Avoids run cell.cases

variable {s : System} {run : Run R} {box : Box} {quick careful : Precision} {isParallel : Bool}

theorem Run.Within.changed (within : run.Within box) (wellFormed : s.wellFormed) (allowed : s.Allows run)
    (precision) (changes : List Change) : run.Within (changes.foldl (s.level precision).apply box) := by
  induction changes generalizing box with
  | nil => exact within
  | cons change _ ih =>
    refine ih ?_
    cases change with
    | narrow => exact within.narrow _ _ _ _ _
    | renew i hint =>
      simp only [Level.apply]; split
      · exact within
      by_cases valid : i < s.equations.size
      · have reads := List.all_eq_true.1 wellFormed (s.equations[i], i)
          (List.mem_zipIdx_iff_getElem?.2 (by simp [valid]))
        simpa [System.level, valid] using within.renew (allowed i valid) reads _ hint
      · simpa [System.level, valid] using within

theorem Checker.close_sound {c : Checker} {cell rest cases test} (passed : (c.close cell rest cases test).2.get)
    (closes : c.system.Closes (c.close cell rest cases test).1)
    (shown : ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
      ∀ (run : Run R) precision box, run.Within box → test precision box →
        (∀ row ∈ cell.lemmas, row.Met run.h) → ∀ case ∈ cell.cases,
        (∀ row ∈ c.system.conditions case, row.Met run.h) → case ∈ cases) :
    c.system.Closes (cell :: rest) := by
  intro R _ _ _ _ _ _ run allowed
  have closes := closes R run allowed
  simp only [close, get_after, Bool.or_eq_true, Bool.and_eq_true, beq_iff_eq] at passed closes
  refine List.forall_mem_cons.2 ⟨fun first second assumed => ?_, fun other member => closes other (by split <;> simp [member])⟩
  obtain ⟨precision, box, within, full, tested⟩ : ∃ precision box, run.Within box ∧
      box.size = c.system.equations.size ∧ test precision box :=
    passed.elim (⟨_, _, first, ·⟩) (⟨_, _, second, ·⟩)
  refine ⟨fun i valid => (within i (full ▸ valid)).1, fun case member met => ?_⟩
  have left := shown R run precision box within tested assumed case member met
  rw [if_neg (by simpa using List.ne_nil_of_mem left)] at closes
  exact (closes _ (.head _) first second assumed).2 case left met

theorem System.step_sound (wellFormed : s.wellFormed) {cells step}
    (passed : ((s.checker quick careful isParallel).step cells step).2.get)
    (closes : s.Closes ((s.checker quick careful isParallel).step cells step).1) : s.Closes cells := by
  cases cells with
  | nil => cases passed
  | cons cell rest =>
    cases step with
    | done => exact Checker.close_sound passed closes fun _ _ _ _ _ _ _ _ _ _ _ _ _ _ member _ => member
    | refute closed weights =>
      refine Checker.close_sound passed closes fun R _ _ _ _ _ _ run _ _ within refuted assumed case member met => ?_
      have possible (met : ∀ row ∈ s.conditions closed, row.Met run.h) : False :=
        Box.refutes_sound within
          (mixture_met fun _ is => (List.mem_append.1 (List.of_mem_zip is).2).elim (met _) (assumed _)) refuted
      cases closed with
      | none => exact (possible fun row is => met row (List.mem_append_left _ (List.append_nil s.constraints ▸ is))).elim
      | some closed => exact (List.mem_erase_of_ne fun same : case = closed => possible (same ▸ met)).2 member
    | change changes =>
      intro R _ _ _ _ _ _ run allowed
      obtain ⟨here, later⟩ := List.forall_mem_cons.1 (closes R run allowed)
      exact List.forall_mem_cons.2 ⟨fun first second => here
        (by rw [Checker.get_after]; exact first.changed wellFormed allowed _ _)
        (second.changed wellFormed allowed _ _), later⟩
    | assume terms constant =>
      intro R _ _ _ _ _ _ run allowed
      obtain ⟨fails, others⟩ := List.forall_mem_cons.1 (closes R run allowed)
      obtain ⟨holds, later⟩ := List.forall_mem_cons.1 others
      refine List.forall_mem_cons.2 ⟨fun first second assumed => ?_, later⟩
      exact (Condition.met_or_reversed terms constant run.h).elim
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
    | split i value belowFirst =>
      intro R _ _ _ _ _ _ run allowed
      have closes := closes R run allowed
      refine List.forall_mem_cons.2 ⟨fun first second => ?_, fun other is => closes other (.tail _ (.tail _ is))⟩
      obtain ⟨side, half⟩ := first.halves quick.grain i value
      have half : run.Within ((s.checker quick careful isParallel).half cell i value side).quick.get := by
        rw [Checker.half, Checker.get_after]; exact half
      exact closes ((s.checker quick careful isParallel).half cell i value side)
        (by cases side <;> cases belowFirst <;> simp [Checker.step]) half (second.adopt half _ _)

theorem System.closes_nil : s.Closes [] := fun _ _ _ _ _ _ _ _ _ => nofun

theorem System.safe_of_closes (closes : s.Closes [s.start]) : s.Safe :=
  fun R _ _ _ _ _ _ run allowed => closes R run allowed _ (.head _) nofun nofun nofun

theorem System.check_sound {steps} (accepted : s.check quick careful steps) : s.Safe := by
  obtain ⟨wellFormed, accepted⟩ := Bool.and_eq_true_iff.1 accepted
  refine safe_of_closes ?_
  clear ‹s.check _ _ _ = true›
  generalize [s.start] = cells at accepted
  induction steps generalizing cells with
  | nil => exact List.isEmpty_iff.1 accepted ▸ closes_nil
  | cons _ _ ih =>
    obtain ⟨passed, later⟩ := Bool.and_eq_true_iff.1 accepted
    exact step_sound wellFormed passed (ih _ later)

end Netproof
