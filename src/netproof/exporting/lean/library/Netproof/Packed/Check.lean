import Netproof.Packed.Tighten
/-! The checker of proofs, and its soundness. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false

/-- `terms·h + constant ≤ 0`, or `< 0` if strict. -/
structure Inequality where
  terms : List Term
  constant : Int
  strict : Bool

/-- No execution of the nodes may meet the constraints and all inequalities of a case. -/
structure Problem where
  scale : Scale
  nodes : List Node
  constraints : List Inequality
  cases : List (List Inequality)

/-- A cell, by its bounds, with the cases still open there. Each goal gets a theorem of its own,
because the kernel frees its memory only between theorems. -/
structure Goal where
  bounds : List Bounds
  cases : List Nat
  deriving DecidableEq

inductive Proof
  /-- No case is open. -/
  | done
  /-- Some variable's bounds have crossed. -/
  | crossed
  /-- The weighted constraints cannot be met. -/
  | empty (weights : List Nat) (multipliers : Nat)
  /-- The weighted constraints and inequalities of the case cannot be met. -/
  | refute (case : Nat) (weights : List Nat) (multipliers : Nat) (next : Proof)
  | tighten (updates : List (Option Update)) (next : Proof)
  | split (position : Nat) (value : Int) (below above : Proof)
  /-- Prove one case alone, then the others. -/
  | focus (case : Nat) (alone others : Proof)
  /-- The cell and open cases are those of a goal that is proved elsewhere. -/
  | goal (index : Nat)

noncomputable def refutes (s : Scale) (cell : Cell) (rows : List Inequality) (weights : List Nat)
    (multipliers : Nat) : Bool :=
  let weighted := weights.zip rows
  let constant : Int := weighted.foldr (fun (c, row) sum => c * row.constant + sum) 0
  ruleShows s cell (sumBy (fun (c, row) => c * minus s.width row.terms) weighted)
    (sumBy (fun (c, row) => c * norm row.terms) weighted) multipliers
    (if weighted.any (fun (c, row) => row.strict && 0 < c) then constant else constant - 1)

def narrow (change : Bounds → Bounds) : Nat → Cell → Cell
  | _, [] => []
  | 0, e :: earlier => ⟨e.node, change e.bounds⟩ :: earlier
  | position + 1, e :: earlier => e :: narrow change position earlier

noncomputable def check (p : Problem) (known : List Goal) (proof : Proof) : Cell → List Nat → Bool :=
  proof.rec
    (done := fun _ cases => cases.isEmpty)
    (crossed := fun cell _ => cell.any fun e => e.bounds.upper < e.bounds.lower)
    (empty := fun weights multipliers cell _ => refutes p.scale cell p.constraints weights multipliers)
    (refute := fun case weights multipliers _ next cell cases =>
      refutes p.scale cell (p.constraints ++ p.cases.getD case []) weights multipliers &&
        next cell (cases.erase case))
    (tighten := fun updates _ next cell cases =>
      tightenShown p.scale updates cell (tightened updates cell) && next (tightened updates cell) cases)
    (split := fun position value _ _ below above cell cases =>
      below (narrow ({ · with upper := value }) position cell) cases &&
        above (narrow ({ · with lower := value }) position cell) cases)
    (focus := fun case _ _ alone others cell cases => alone cell [case] && others cell (cases.erase case))
    (goal := fun index cell cases => known[index]? = some ⟨cell.map (·.bounds), cases⟩)

def Problem.cell (p : Problem) (bounds : List Bounds) : Cell := p.nodes.zipWith Entry.mk bounds

noncomputable def Problem.checkGoal (p : Problem) (known : List Goal) (goal : Goal) (proof : Proof) : Bool :=
  0 < p.scale.unit && check p known proof (p.cell goal.bounds) goal.cases

noncomputable def Problem.check (p : Problem) (known : List Goal) (start : List Update) (proof : Proof) :
    Bool :=
  let cell := p.cell (start.map (·.bounds))
  0 < p.scale.unit && start.length = p.nodes.length && startShown p.scale cell start &&
    cell.all (fun e => Nat.ble (e.size p.scale) p.scale.offset) &&
    Netproof.check p known proof cell (List.range p.cases.length)

section
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]
variable {s : Scale} {cell : Cell} {values : List (Value R)}

def Inequality.Met (row : Inequality) (values : List R) : Prop :=
  InRange row.terms values.length ∧ linear row.terms values + row.constant ≤ 0 ∧
    (row.strict → linear row.terms values + row.constant < 0)

theorem refutes_sound (inside : Inside s cell values) {rows : List Inequality} {weights multipliers}
    (met : ∀ row ∈ rows, row.Met (heights values)) : ¬ refutes s cell rows weights multipliers := by
  have combined (weighted : List (Nat × Inequality)) (met : ∀ w ∈ weighted, w.2.Met (heights values)) :
      let constant : Int := weighted.foldr (fun (c, row) sum => c * row.constant + sum) 0
      ∃ r : R, Packs s.base (signed (heights values))
        (sumBy (fun (c, row) => c * minus s.width row.terms) weighted)
        (sumBy (fun (c, row) => c * norm row.terms) weighted) r ∧ (constant : R) ≤ r ∧
        (weighted.any (fun (c, row) => row.strict && 0 < c) → (constant : R) < r) := by
    induction weighted with
    | nil => exact ⟨0, .zero, Std.le_of_eq Ring.intCast_zero, nofun⟩
    | cons w rest ih =>
      obtain ⟨r, packs, weak, strong⟩ := ih fun w member => met w (List.mem_cons_of_mem _ member)
      obtain ⟨inRange, le, lt⟩ := met w List.mem_cons_self
      have := scale_le (nat_nonneg w.1) le
      have strictly strict positive := scale_lt (nat_pos (a := w.1) positive) (lt strict)
      refine ⟨_, (minus_packs inRange s.width).add_scaled w.1 packs, ?_⟩
      simp only [List.foldr_cons, List.any_cons, Bool.or_eq_true, Bool.and_eq_true, decide_eq_true_eq]
      push_casts
      clear ih packs met
      refine ⟨by grind only, ?_⟩
      rintro (⟨strict, positive⟩ | later)
      · have := strictly strict positive; grind only
      · have := strong later; grind only
  obtain ⟨r, packs, weak, strong⟩ :=
    combined (weights.zip rows) fun w member => met _ (List.of_mem_zip member).2
  intro shown
  have bounded := ruleShows_sound inside packs shown
  clear combined shown packs
  split at bounded
  · have := strong ‹_›; grind only
  · push_casts at bounded; grind only

theorem Inside.split (inside : Inside s cell values) (position : Nat) (value : Int) :
    Inside s (narrow ({ · with upper := value }) position cell) values ∨
      Inside s (narrow ({ · with lower := value }) position cell) values := by
  induction inside generalizing position with
  | nil => simp [narrow, Inside.nil]
  | @cons _ _ v _ holds inside ih =>
    cases position with
    | zero =>
      exact (Std.le_total (a := v.z) (b := (value : R))).imp
        (fun side => .cons { holds with below := side } inside)
        (fun side => .cons { holds with above := side } inside)
    | succ position => exact (ih position).imp (.cons holds) (.cons holds)

theorem Inside.rebuilt (inside : Inside s cell values) :
    (values.map (·.node)).zipWith Entry.mk (cell.map (·.bounds)) = cell := by
  induction inside with
  | nil => rfl
  | cons holds _ ih => simp only [List.map_cons, List.zipWith_cons_cons, ih, ← holds.node]

/-- The execution meets the constraints and the case. -/
def Problem.Reaches (p : Problem) (values : List (Value R)) (case : Nat) : Prop :=
  ∀ row ∈ p.constraints ++ p.cases.getD case [], row.Met (heights values)
end

def Problem.Closed (p : Problem) (cell : Cell) (cases : List Nat) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
  ∀ values : List (Value R), values.map (·.node) = p.nodes → Inside p.scale cell values →
    ∀ case ∈ cases, ¬ p.Reaches values case

def Problem.Proves (p : Problem) (goal : Goal) : Prop := p.Closed (p.cell goal.bounds) goal.cases

def Problem.ProvesAll (p : Problem) : List Goal → Prop
  | [] => True
  | goal :: rest => p.Proves goal ∧ p.ProvesAll rest

/-- In every execution, all values are finite and at most `offset`, and no case is reached. -/
def Problem.Safe (p : Problem) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
  ∀ values : List (Value R), values.map (·.node) = p.nodes → Execution p.scale values →
    (∀ v ∈ values, v.finite ∧ magnitude v.h ≤ p.scale.offset) ∧
    ∀ case < p.cases.length, ¬ p.Reaches values case

variable {p : Problem} {known : List Goal} {proof : Proof}

theorem Problem.ProvesAll.mem (all : p.ProvesAll known) {goal} (member : goal ∈ known) : p.Proves goal := by
  induction member with
  | head => exact all.1
  | tail _ _ ih => exact ih all.2

theorem check_sound (positive : 0 < p.scale.unit) (proved : p.ProvesAll known) {cell cases}
    (accepted : check p known proof cell cases) : p.Closed cell cases := by
  intro R _ _ _ _ _ _ values nodes inside case member reached
  induction proof generalizing cell cases with
  | done => rw [List.isEmpty_iff.1 accepted] at member; cases member
  | crossed =>
    clear nodes reached
    induction inside with
    | nil => cases accepted
    | cons holds _ ih =>
      refine (Bool.or_eq_true_iff.1 accepted).elim (fun crossed => ?_) ih
      exact Preorder.not_ge_of_lt (int_lt (decide_eq_true_iff.1 crossed))
        (Std.le_trans holds.above holds.below)
  | empty => exact refutes_sound inside (fun row is => reached row (List.mem_append_left _ is)) accepted
  | refute closed _ _ _ ih =>
    obtain ⟨refuted, rest⟩ := Bool.and_eq_true_iff.1 accepted
    by_cases same : case = closed
    · exact refutes_sound inside (same ▸ reached) refuted
    · exact ih rest inside ((List.mem_erase_of_ne same).2 member)
  | tighten _ _ ih =>
    obtain ⟨shown, rest⟩ := Bool.and_eq_true_iff.1 accepted
    exact ih rest (tightenShown_sound positive inside shown) member
  | split position value _ _ below above =>
    obtain ⟨first, second⟩ := Bool.and_eq_true_iff.1 accepted
    exact (inside.split position value).elim (below first · member) (above second · member)
  | focus chosen _ _ alone others =>
    obtain ⟨first, second⟩ := Bool.and_eq_true_iff.1 accepted
    by_cases same : case = chosen
    · exact alone first inside (List.mem_singleton.2 same)
    · exact others second inside ((List.mem_erase_of_ne same).2 member)
  | goal index =>
    refine proved.mem (List.mem_of_getElem? (decide_eq_true_iff.1 accepted))
      R values nodes ?_ case member reached
    rwa [Problem.cell, ← nodes, inside.rebuilt]

theorem Problem.proves (p : Problem) (known : List Goal) (goal : Goal) (proof : Proof)
    (accepted : p.checkGoal known goal proof) (proved : p.ProvesAll known) : p.Proves goal :=
  have ⟨positive, accepted⟩ := Bool.and_eq_true_iff.1 accepted
  check_sound (decide_eq_true_iff.1 positive) proved accepted

theorem Problem.safe (p : Problem) (known : List Goal) (start : List Update) (proof : Proof)
    (accepted : p.check known start proof) (proved : p.ProvesAll known) : p.Safe := by
  simp only [Problem.check, Bool.and_eq_true, decide_eq_true_eq, List.all_eq_true, Nat.ble_eq] at accepted
  obtain ⟨⟨⟨⟨positive, length⟩, started⟩, small⟩, accepted⟩ := accepted
  intro R _ _ _ _ _ _ values nodes execution
  have same : (p.cell (start.map (·.bounds))).map (·.node) = p.nodes :=
    List.ext_getElem (by simp [Problem.cell, length]) (by simp [Problem.cell])
  have inside := startShown_sound positive execution (same.trans nodes.symm) started
  refine ⟨fun v member => ?_, fun case valid =>
    check_sound positive proved accepted R values nodes inside case (List.mem_range.2 valid)⟩
  obtain ⟨e, member, _, holds⟩ := inside.all v member
  exact ⟨holds.finite, Std.le_trans holds.size (nat_le (small e member))⟩

end Netproof
