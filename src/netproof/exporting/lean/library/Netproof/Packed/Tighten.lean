import Netproof.Packed.Rule
/-! New bounds for a variable, confirmed from the bounds of the variables before it. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- Claimed bounds, with the reason for each end. A reason is 0 for interval arithmetic. Otherwise
its lowest digit scales the variable's sum, and the other digits are multipliers for the rule. -/
structure Update where
  bounds : Bounds
  forLower : Nat
  forUpper : Nat

noncomputable def formAtMost (s : Scale) (cell : Cell) (form norm reason : Nat) (limit : Int) : Bool :=
  let ranges := lanes (Entry.up s) (Entry.down s) cell
  let factor := Nat.mod reason s.digit
  bif Nat.beq factor 0 then
    dotFits s.base norm ranges &&
      decide ((dotProduct s.base form ranges : Int) ≤ limit + (Nat.mul s.offset norm : Nat))
  else
    ruleShows s cell (Nat.mul factor form) (Nat.mul factor norm) (Nat.div reason s.digit) (factor * limit)

noncomputable def Entry.live (s : Scale) (e : Entry) : Nat := Nat.sub 1 (Nat.sub 1 (e.size s))

noncomputable def affords (s : Scale) (cell : Cell) (node : Node) (slack : Nat) : Bool :=
  match node.noise with
  | some noise => Nat.ble noise slack
  | none =>
    let sizes := lanes (Entry.size s) (Entry.size s) cell
    let live := lanes (Entry.live s) (Entry.live s) cell
    dotFits s.base (norm node.terms) sizes && dotFits s.base (sumBy Term.present node.terms) live &&
      s.covers (dotProduct s.base (plus s.width node.terms) sizes + node.bias.natAbs)
        (dotProduct s.base (pack s.width Term.present (fun _ => false) node.terms) live + 1) slack

/-- Each part of the update is implied by the old bounds, if there are any, or has a reason. -/
noncomputable def justified (s : Scale) (cell : Cell) (node : Node) (old : Option Bounds) (u : Update) :
    Bool :=
  let new := u.bounds
  (old.any (Nat.ble ·.slack new.slack) || affords s cell node new.slack) &&
  (old.any (new.lower ≤ ·.lower) || formAtMost s cell (minus s.width node.terms) (norm node.terms)
    u.forLower (node.bias - new.slack - s.unit * new.lower)) &&
  (old.any (·.upper ≤ new.upper) || formAtMost s cell (plus s.width node.terms) (norm node.terms)
    u.forUpper (s.unit * new.upper - node.bias - new.slack)) &&
  (old.isSome || node.shape.allows new.lower new.upper)

variable {s : Scale} {cell : Cell} {values : List (Value R)}

theorem formAtMost_sound (inside : Inside s cell values) {form norm reason limit} {r : R}
    (packs : Packs s.base (signed (heights values)) form norm r)
    (shown : formAtMost s cell form norm reason limit) : r ≤ (limit : R) := by
  simp only [formAtMost, Bool.cond_eq_ite] at shown
  split at shown <;> rename_i factor
  · obtain ⟨fits, within⟩ := Bool.and_eq_true_iff.1 shown
    have := dotProduct_sound packs fits (inside.lanes fun holds => ⟨holds.up, holds.down⟩)
    have within := int_le (R := R) (decide_eq_true_iff.1 within)
    rw [Nat.mul_eq] at within; push_casts at within
    clear shown fits factor; grind only
  · have := ruleShows_sound inside (packs.add_scaled (Nat.mod reason s.digit) .zero) shown
    push_casts at this
    rwa [Semiring.add_zero, scale_le_iff (nat_pos (Nat.pos_of_ne_zero (by simpa using factor)))] at this

theorem Entry.Holds.live {e : Entry} {v : Value R} (holds : e.Holds s values v) :
    nonzero v.h ≤ (e.live s : Nat) := by
  have size := magnitude_le.1 holds.size
  by_cases dead : e.size s = 0
  · rw [dead, Semiring.natCast_zero] at size
    rw [nonzero, if_pos (by grind only)]; exact nat_nonneg _
  · rw [show e.live s = 1 by simp only [Entry.live, Nat.sub_eq]; omega, Semiring.natCast_one]
    unfold nonzero; grind only

theorem affords_sound (inside : Inside s cell values) {node : Node} {slack}
    (inRange : InRange node.terms (heights values).length) (shown : affords s cell node slack) :
    node.Affords s (heights values) slack := by
  unfold affords at shown; unfold Node.Affords
  cases noise : node.noise <;> simp only [noise] at shown ⊢
  rotate_left
  · exact Nat.le_of_ble_eq_true shown
  simp only [Bool.and_eq_true] at shown
  refine ⟨_, _, ?_, ?_, shown.2⟩
  · have := dotProduct_sound (offset := 0) (pack_packs inRange s.width Term.size Term.negative _ _)
      shown.1.1 (inside.lanes (f := magnitude) (g := magnitude) fun holds => by
        simpa only [Semiring.add_zero, and_self] using holds.size)
    simp only [ite_self, Semiring.zero_mul, Semiring.add_zero] at this; exact this
  · have := dotProduct_sound (offset := 0) (pack_packs inRange s.width Term.present (fun _ => false) _ _)
      shown.1.2 (inside.lanes (f := nonzero) (g := nonzero) fun holds => by
        simpa only [Semiring.add_zero, and_self] using holds.live)
    simp only [ite_self, Semiring.zero_mul, Semiring.add_zero] at this; exact this

theorem justified_sound (positive : 0 < s.unit) (inside : Inside s cell values) {v : Value R} {old u}
    (follows : v.Follows s values) (known : ∀ b ∈ old, Entry.Holds ⟨v.node, b⟩ s values v)
    (shown : justified s cell v.node old u) : Entry.Holds ⟨v.node, u.bounds⟩ s values v := by
  simp only [justified, Bool.and_eq_true, Bool.or_eq_true, Option.any_eq_true, decide_eq_true_eq,
    Nat.ble_eq] at shown
  obtain ⟨⟨⟨slack, lower⟩, upper⟩, allowed⟩ := shown
  have step afforded := follows.step
    (fun u member => have ⟨_, _, _, holds⟩ := inside.all u member; holds.finite) u.bounds.slack
    (affords_sound inside follows.inRange afforded)
  have error : magnitude (v.error s values) ≤ u.bounds.slack :=
    slack.elim (fun ⟨b, is, le⟩ => Std.le_trans (known b is).error (nat_le le)) (step · |>.1)
  have sides := magnitude_le.1 error
  unfold Value.error at sides
  have above : (u.bounds.lower : R) ≤ v.z := by
    refine lower.elim (fun ⟨b, is, le⟩ => Std.le_trans (int_le le) (known b is).above) fun shown => ?_
    have := formAtMost_sound inside (minus_packs follows.inRange _) shown
    push_casts at this
    rw [← scale_le_iff (nat_pos positive)]; clear step slack lower upper allowed known; grind only
  have below : v.z ≤ (u.bounds.upper : R) := by
    refine upper.elim (fun ⟨b, is, le⟩ => Std.le_trans (known b is).below (int_le le)) fun shown => ?_
    have := formAtMost_sound inside (plus_packs follows.inRange _) shown
    push_casts at this
    rw [← scale_le_iff (nat_pos positive)]; clear step slack lower upper allowed known; grind only
  have ⟨finite, related⟩ : v.finite ∧ v.node.shape.Relates v.z v.h := by
    cases old with
    | some b => exact ⟨(known b rfl).finite, (known b rfl).related⟩
    | none =>
      exact (step (by simpa using slack)).2 (Shape.allows_sound (by simpa using allowed) above below)
  exact ⟨rfl, follows, above, below, error, finite, related⟩

/-- The first cell: every variable has an update, and there are no old bounds. -/
noncomputable def startShown (s : Scale) (cell : Cell) : List Update → Bool :=
  cell.rec (fun _ => true) fun e earlier shown updates =>
    match updates with
    | [] => false
    | u :: rest => shown rest && justified s earlier e.node none { u with bounds := e.bounds }

theorem startShown_sound (positive : 0 < s.unit) {updates} (execution : Execution s values)
    (nodes : cell.map (·.node) = values.map (·.node)) (shown : startShown s cell updates) :
    Inside s cell values := by
  induction values generalizing cell updates with
  | nil => rw [List.map_eq_nil_iff.1 nodes]; exact .nil
  | cons v earlier ih =>
    obtain ⟨⟨node, bounds⟩, cell, rfl, (rfl : node = v.node), same⟩ := List.map_eq_cons_iff.1 nodes
    cases updates with
    | nil => cases shown
    | cons u rest =>
      obtain ⟨before, here⟩ := Bool.and_eq_true_iff.1 shown
      have inside := ih execution.2 same before
      exact .cons (justified_sound positive inside execution.1 (fun _ absent => by cases absent) here) inside

/-- Apply the updates, latest variable first. -/
noncomputable def tightened (updates : List (Option Update)) : Cell → Cell :=
  updates.rec id fun update _ rest cell =>
    match cell with
    | [] => []
    | e :: earlier => update.rec e (fun u => ⟨e.node, u.bounds⟩) :: rest earlier

noncomputable def tightenShown (s : Scale) (updates : List (Option Update)) : (old new : Cell) → Bool :=
  updates.rec (fun _ _ => true) fun update _ shown old new =>
    match old, new with
    | e :: old, _ :: new => shown old new && update.all (justified s new e.node e.bounds)
    | _, _ => false

theorem tightenShown_sound (positive : 0 < s.unit) {updates} (inside : Inside s cell values)
    (shown : tightenShown s updates cell (tightened updates cell)) :
    Inside s (tightened updates cell) values := by
  induction updates generalizing cell values with
  | nil => exact inside
  | cons update rest ih =>
    cases inside with
    | nil => exact .nil
    | @cons e _ v _ holds inside =>
      obtain ⟨before, here⟩ := Bool.and_eq_true_iff.1 shown
      have inside := ih inside before
      obtain ⟨node, bounds⟩ := e
      obtain rfl : node = v.node := holds.node
      cases update with
      | none => exact .cons holds inside
      | some u =>
        exact .cons (justified_sound positive inside holds.follows
          (fun _ is => Option.some.inj is ▸ holds) here) inside

end Netproof
