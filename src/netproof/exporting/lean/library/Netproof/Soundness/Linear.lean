import Netproof.Direct.System
/-! Linear forms in a normal form, so that two which are equal in the rationals are the same list. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- Rising atoms, with coefficients that are not 0. Atom 0 stands for the number 1. -/
abbrev Linear := List (Nat × Rat)

def Linear.value (atoms : Nat → R) (form : Linear) : R := total (fun t => ofRat t.2 * atoms t.1) form

/-- The sum of `t :: rest` and a form, where `plusRest` adds `rest` to one. -/
def Linear.mergeInto (t : Nat × Rat) (plusRest : Linear → Linear) : Linear → Linear
  | [] => t :: plusRest []
  | u :: later =>
    if t.1 < u.1 then t :: plusRest (u :: later)
    else if u.1 < t.1 then u :: mergeInto t plusRest later
    else if t.2 + u.2 = 0 then plusRest later else (t.1, t.2 + u.2) :: plusRest later

/-- `c·a + b` -/
def Linear.plus (c : Rat) : (a b : Linear) → Linear
  | [] => id
  | t :: rest => if c * t.2 = 0 then plus c rest else mergeInto (t.1, c * t.2) (plus c rest)

/-- A weighted sum of variables, each of which is a form. -/
def Linear.expand (form : Nat → Linear) (terms : List (Nat × Rat)) (constant : Rat) : Linear :=
  plus constant [(0, 1)] (terms.foldr (fun t sum => plus t.2 (form t.1) sum) [])

/-- A row, as a form with whether it is strict. If `a` is met, then so is `b`, which is a positive multiple or weaker. -/
def Linear.implies (a b : Linear × Bool) : Bool :=
  let lead (form : Linear) := (form.find? (·.1 ≠ 0)).getD (0, 1)
  (lead a.1).1 = (lead b.1).1 &&
    let c := (lead b.1).2 / (lead a.1).2
    0 < c && match plus (-c) a.1 b.1 with
      | [] => a.2 || !b.2
      | [(0, less)] => less < 0
      | _ => false

def Linear.Met (atoms : Nat → R) (row : Linear × Bool) : Prop := row.1.value atoms ≤ 0 ∧ (row.2 → row.1.value atoms < 0)

def Condition.expand (form : Nat → Linear) (c : Condition) : Linear × Bool := (.expand form c.terms c.constant, c.strict)

variable {atoms : Nat → R}

theorem Linear.value_plus (c : Rat) (a b : Linear) : (plus c a b).value atoms = ofRat c * a.value atoms + b.value atoms := by
  induction a generalizing b with
  | nil => simp only [plus, value, total, id, Semiring.mul_zero, AddCommMonoid.zero_add]
  | cons t rest ih =>
    rw [plus]; split
    · have := congrArg (ofRat (R := R)) ‹c * t.2 = 0›
      rw [ofRat_mul, ofRat_ofNat] at this; rw [ih]; simp only [value, total]; clear ih ‹c * t.2 = 0›; grind only
    clear ‹¬ c * t.2 = 0›; simp only [value] at ih ⊢
    induction b with
    | nil => simp only [mergeInto, total, ih, ofRat_mul]; clear ih; grind only
    | cons u later also =>
      simp only [mergeInto]; split
      · simp only [total, ih, ofRat_mul]; clear ih also; grind only
      split
      · simp only [total, also]; clear ih also; grind only
      have same : u.1 = t.1 := by omega
      split
      · have := congrArg (ofRat (R := R)) ‹c * t.2 + u.2 = 0›
        push_ofRat at this; simp only [total, ih, same]; clear ih also ‹c * t.2 + u.2 = 0›; grind only
      · simp only [total, ih, same, ofRat_add, ofRat_mul]; clear ih also ‹¬ c * t.2 + u.2 = 0›; grind only

theorem Linear.value_single (atom : Nat) : value atoms [(atom, 1)] = atoms atom := by
  simp only [value, total, ofRat_ofNat, Semiring.one_mul, Semiring.add_zero]

theorem Linear.value_expand (one : atoms 0 = 1) (form terms constant) :
    (expand form terms constant).value atoms = total (fun t => ofRat t.2 * (form t.1).value atoms) terms + ofRat constant := by
  rw [expand, value_plus, value_single, one, Semiring.mul_one, Semiring.add_comm]; congr 1
  induction terms with
  | nil => rfl
  | cons _ _ ih => rw [List.foldr_cons, value_plus, ih, total]

theorem Condition.expand_met (one : atoms 0 = 1) (form) (c : Condition) :
    Linear.Met atoms (c.expand form) ↔ c.Met fun i => (form i).value atoms := by
  simp only [Linear.Met, expand, Linear.value_expand one, Met]

theorem Linear.Met.implies (one : atoms 0 = 1) {a b} (met : Met atoms a) (checked : implies a b) : Met atoms b := by
  simp only [Linear.implies, Bool.and_eq_true, decide_eq_true_eq] at checked
  obtain ⟨-, positive, rest⟩ := checked
  generalize (_ / _ : Rat) = c at positive rest
  have sum := value_plus (atoms := atoms) (-c) a.1 b.1
  have weak := scale_le (Preorder.le_of_lt (pos_ofRat positive)) met.1
  have strong strict := scale_lt (pos_ofRat positive) (met.2 strict)
  rw [ofRat_neg] at sum; unfold Met; generalize value atoms a.1 = p, value atoms b.1 = q at *
  split at rest <;> rename_i same <;> try rw [same] at sum
  · simp only [value, total] at sum; clear same positive; grind only
  · have := (ofRat_lt (R := R)).2 (decide_eq_true_iff.1 rest)
    simp only [value, total, one, ofRat_ofNat] at sum this; clear same positive rest; grind only
  · cases rest

end Netproof
