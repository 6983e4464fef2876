import Netproof.Field
import Netproof.Rounding.Operations
/-! The values of floats in an ordered field, and what it implies to be the nearest float. -/
namespace Netproof
open Lean.Grind Std Float.Model.UnpackedFloat
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

def real (x : Float32) : R := ofRat (toRat x)

theorem real_zero : (real (float 0) : R) = 0 := (congrArg ofRat zero_spec.2).trans (ofRat_ofNat 0)

/-- `2^-126`, the least normal number. -/
def small : R := ofRat (pow2 (-126))
/-- `2^126`. Twice this is still finite. -/
def large : R := ofRat (pow2 126)

theorem small_pos : (0 : R) < small := ofRat_ofNat (R := R) 0 ▸ ofRat_lt.2 (pow2_pos _)

/-- `Approximates`, read in `R`. -/
def Rounded (x : R) (y : Float32) : Prop :=
  magnitude x ≤ 2 * large → y.isFinite ∧ 16777216 * magnitude (real y - x) ≤ magnitude x + small

theorem abs_le_of_large {x : Rat} (h : magnitude (ofRat x : R) ≤ 2 * large) : x.abs ≤ pow2 127 := by
  rw [← ofRat_le (R := R), show pow2 127 = 2 * pow2 126 from pow2_succ 126]; push_ofRat; exact h

theorem Approximates.rounded {x y} (h : Approximates x y) : Rounded (ofRat x : R) y := by
  intro fits
  obtain ⟨finite, near⟩ := h (abs_le_of_large fits)
  have near := (ofRat_le (R := R)).2 near
  push_ofRat at near
  exact ⟨finite, near⟩

/-- An integer times a power of two. -/
def Binary (x : Rat) : Prop := ∃ m e : Int, x = m * pow2 e

theorem Binary.add {x y} : Binary x → Binary y → Binary (x + y) := by
  rintro ⟨m, e, rfl⟩ ⟨n, f, rfl⟩
  obtain ⟨i, hi⟩ := pow2_multiple (Int.min_le_left e f)
  obtain ⟨j, hj⟩ := pow2_multiple (Int.min_le_right e f)
  exact ⟨m * i + n * j, min e f, by
    rw [hi, hj]; simp only [Rat.intCast_add, Rat.intCast_mul, Rat.add_mul, Rat.mul_assoc]⟩

theorem Binary.mul {x y} : Binary x → Binary y → Binary (x * y) := by
  rintro ⟨m, e, rfl⟩ ⟨n, f, rfl⟩
  exact ⟨m * n, e + f, by rw [pow2_add, Rat.intCast_mul]; grind⟩

theorem Binary.neg {x} : Binary x → Binary (-x) := by
  rintro ⟨m, e, rfl⟩; exact ⟨-m, e, by rw [Rat.intCast_neg, Rat.neg_mul]⟩

/-- The form of every finite binary32 value. -/
def Representable (x : Rat) : Prop :=
  ∃ m e : Int, x = m * pow2 e ∧ -2 ^ 24 < m ∧ m < 2 ^ 24 ∧ -149 ≤ e

theorem Representable.neg {x} : Representable x → Representable (-x) := by
  rintro ⟨m, e, rfl, _⟩; exact ⟨-m, e, by rw [Rat.intCast_neg, Rat.neg_mul], by omega⟩

theorem representable {y : Float32} (finite : y.isFinite) : Representable (toRat y) := by
  have canonical := (fits finite).1
  unfold toRat
  generalize y.toModel.unpack = u at *
  cases u <;> try exact canonical.elim
  · exact ⟨0, 0, (Rat.zero_mul _).symm, by omega⟩
  rename_i s m e _
  refine ⟨s.apply m, e, by rw [value_finite, signum_apply, Rat.mul_assoc], ?_⟩
  cases s <;> simp only [Canonical, Sign.apply] at * <;> omega

theorem binary {y : Float32} (finite : y.isFinite) : Binary (toRat y) :=
  have ⟨m, e, h, _⟩ := representable finite
  ⟨m, e, h⟩

theorem Binary.approximated {x} : Binary x → ∃ y, Approximates x y := by
  rintro ⟨m, e, rfl⟩; exact ⟨_, (normalize_spec m e .positive).approximates⟩

variable {x : R} {y other : Float32}

theorem IsClosest.below (nearest : IsClosest x y) (finite : other.isFinite)
    (higher : toRat y < toRat other) : 2 * x ≤ real y + real other := by
  have near := nearest.2 other finite
  have gap : (0 : R) < real other - real y := OrderedAdd.sub_pos_iff.2 (ofRat_lt.2 higher)
  rw [← scale_le_iff gap]; unfold real; grind only

theorem IsClosest.above (nearest : IsClosest x y) (finite : other.isFinite)
    (lower : toRat other < toRat y) : real y + real other ≤ 2 * x := by
  have near := nearest.2 other finite
  have gap : (0 : R) < real y - real other := OrderedAdd.sub_pos_iff.2 (ofRat_lt.2 lower)
  rw [← scale_le_iff gap]; unfold real; grind only

theorem IsClosest.closer {x : Rat} (nearest : IsClosest x y) (finite : other.isFinite) :
    (toRat y - x).abs ≤ (toRat other - x).abs := by
  have below := nearest.below finite; have above := nearest.above finite
  simp only [real, ofRat_self] at below above
  simp only [Rat.abs]; grind only

theorem IsClosest.approximates {x : Rat} (nearest : IsClosest x y) (binary : Binary x) :
    Approximates x y := by
  intro fits
  obtain ⟨other, approximates⟩ := binary.approximated
  obtain ⟨finite, near⟩ := approximates fits
  have := nearest.closer finite
  exact ⟨nearest.1, by unfold Near at *; grind only⟩

/-- A little more than the error of rounding to a float of the given size. -/
def roundingError (size : Rat) : Rat := 1048577 / 2 ^ 44 * size + pow2 (-126) / 2 ^ 22

theorem IsClosest.error (nearest : IsClosest x y) {size : Rat} (bounded : (toRat y).abs ≤ size)
    (fits : size ≤ pow2 126) : magnitude (real y - x) ≤ ofRat (roundingError size) := by
  have value := binary nearest.1
  have step : Binary (roundingError (toRat y).abs) :=
    .add (.mul ⟨1048577, -44, by decide +kernel⟩ (by unfold Rat.abs; split; exact value; exact value.neg))
      ⟨1, -148, by decide +kernel⟩
  obtain ⟨up, nearUp⟩ := (value.add step).approximated
  obtain ⟨down, nearDown⟩ := (value.add step.neg).approximated
  have : pow2 127 = 2 * pow2 126 := pow2_succ 126
  have : pow2 (-126) < pow2 126 := by decide +kernel
  have := pow2_pos (-126)
  have := le_abs (toRat y)
  obtain ⟨upFinite, nearUp⟩ := nearUp (by clear nearUp nearDown; rw [abs_le, roundingError]; grind only)
  obtain ⟨downFinite, nearDown⟩ := nearDown (by rw [abs_le, roundingError]; grind only)
  have upper : toRat y < toRat up ∧ toRat up ≤ toRat y + 2 * roundingError size := by
    clear nearDown; simp only [Near, roundingError] at *; generalize (toRat y).abs = a at *
    simp only [Rat.abs] at nearUp; grind only
  have lower : toRat down < toRat y ∧ toRat y ≤ toRat down + 2 * roundingError size := by
    clear nearUp; simp only [Near, roundingError] at *; generalize (toRat y).abs = a at *
    simp only [Rat.abs] at nearDown; grind only
  have below := nearest.below upFinite upper.1; have above := nearest.above downFinite lower.1
  have upper := (ofRat_le (R := R)).2 upper.2; have lower := (ofRat_le (R := R)).2 lower.2
  push_ofRat at upper lower
  rw [magnitude_le]; unfold real at *; grind only

/-- Nothing from `edge` up is nearest to a float below `a`: `a` is not above `edge`, or it is less
than half a step above, where `2^step` is the distance down to the next float. -/
def roundsUpTo (edge a : Rat) (step : Int) : Bool :=
  let k := (a / pow2 step).floor
  a ≤ edge ∨ (a = k * pow2 step ∧ (step ≤ -149 ∨ 2 ^ 23 < k ∨ k ≤ -2 ^ 23) ∧
    2 * a < 2 * edge + pow2 step)

theorem roundsUpTo_sound {edge a v : Rat} {step} (checked : roundsUpTo edge a step)
    (float : Representable v) (lower : v < a) : v + a < 2 * edge := by
  rcases decide_eq_true_iff.1 checked with _ | ⟨multiple, spacing, close⟩
  · grind only
  generalize (a / pow2 step).floor = k at *
  subst multiple
  clear checked
  have positive := pow2_pos step
  have scale {i j : Int} (h : i ≤ j) (e) : (i : Rat) * pow2 e ≤ j * pow2 e :=
    Rat.mul_le_mul_of_nonneg_right (Rat.intCast_le_intCast.2 h) (Rat.le_of_lt (pow2_pos e))
  suffices v ≤ ((k - 1 : Int) : Rat) * pow2 step by
    rw [Rat.intCast_sub, Rat.intCast_one] at this; clear scale spacing; grind only
  obtain ⟨m, e, rfl, least, most, normal⟩ := float
  rcases Int.lt_or_le e step with finer | coarser
  · obtain ⟨n, rfl⟩ : ∃ n : Nat, step = e + 1 + n := ⟨(step - e - 1).toNat, by omega⟩
    have ratio : pow2 (e + 1 + n) = ((2 * (2 ^ n : Nat) : Int) : Rat) * pow2 e := by
      rw [pow2_add, pow2_succ, pow2_nat, Rat.intCast_mul, Rat.intCast_natCast]; grind only [Rat.intCast_ofNat]
    rw [ratio, ← Rat.mul_assoc, ← Rat.intCast_mul] at lower ⊢
    have lower := Rat.intCast_lt_intCast.1 ((Rat.mul_lt_mul_right (pow2_pos e)).1 lower)
    have : 2 ≤ (2 * (2 ^ n : Nat) : Int) := by have := Nat.two_pow_pos n; omega
    generalize (2 * (2 ^ n : Nat) : Int) = factor at *
    refine scale ?_ e
    rcases spacing with _ | high | low
    · omega
    · have := Int.mul_le_mul_of_nonneg_left this (show 0 ≤ k - 1 by omega); omega
    · have := Int.mul_le_mul_of_nonpos_left (show k ≤ 0 by omega) this; omega
  · obtain ⟨i, hi⟩ := pow2_multiple coarser
    rw [hi, ← Rat.mul_assoc, ← Rat.intCast_mul] at lower ⊢
    have lower := Rat.intCast_lt_intCast.1 ((Rat.mul_lt_mul_right positive).1 lower)
    exact scale (by omega) step

theorem IsClosest.at_least (nearest : IsClosest x y) (finite : other.isFinite) {edge step}
    (inside : ofRat edge ≤ x) (checked : roundsUpTo edge (toRat other) step) : toRat other ≤ toRat y := by
  refine Rat.not_lt.1 fun lower => ?_
  have gap := (ofRat_lt (R := R)).2 (roundsUpTo_sound checked (representable nearest.1) lower)
  have below := nearest.below finite lower
  push_ofRat at gap; unfold real at below; grind only

theorem IsClosest.at_most (nearest : IsClosest x y) (finite : other.isFinite) {edge step}
    (inside : x ≤ ofRat edge) (checked : roundsUpTo (-edge) (-toRat other) step) :
    toRat y ≤ toRat other := by
  refine Rat.not_lt.1 fun higher => ?_
  have gap := (ofRat_lt (R := R)).2
    (roundsUpTo_sound checked (representable nearest.1).neg (Rat.neg_lt_neg higher))
  have above := nearest.above finite higher
  push_ofRat at gap; unfold real at above; grind only

theorem roundingError_nonneg {size : Rat} (nonneg : 0 ≤ size) : 0 ≤ roundingError size := by
  have := pow2_pos (-126)
  unfold roundingError; grind only

end Netproof
