import Netproof.Field
/-! Integer coefficients, as a sign and a size, since `Nat` is faster than `Int`. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- A coefficient for the variable at `position`. -/
structure Term where
  position : Nat
  negative : Bool
  size : Nat

def InRange (terms : List Term) (count : Nat) : Prop := ∀ t ∈ terms, t.position < count

def Term.weight (t : Term) : R := if t.negative then -(t.size : R) else t.size

theorem Term.magnitude_weight (t : Term) : magnitude (t.weight : R) = t.size := by
  have := nat_nonneg (R := R) t.size
  unfold Term.weight magnitude; grind only

def Term.of (position : Nat) (weight : Int) : Term := ⟨position, weight < 0, weight.natAbs⟩

theorem Term.of_weight (position weight) : ((Term.of position weight).weight : R) = weight := by
  simp only [Term.of, Term.weight, decide_eq_true_eq]
  rw [← Ring.intCast_natCast, ← Ring.intCast_neg, ← apply_ite (Int.cast (R := R))]
  congr 1; split <;> omega

end Netproof
