import Netproof.Rounding.Values
/-! The error of a binary32 sum, in any order and bracketing, fused or not. -/
namespace Netproof
open Lean.Grind Std
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

def Summand.Finite : Summand → Prop
  | .constant b => b.isFinite
  | .product w h => w.isFinite ∧ h.isFinite

def Summand.value : Summand → R
  | .constant b => real b
  | .product w h => real w * real h

/-- How many summands are not zero. -/
noncomputable def countOf (summands : List Summand) : R := total (nonzero ·.value) summands

/-- The sum of their sizes, with `small` more for each, which pays for underflow. -/
noncomputable def massOf (summands : List Summand) : R :=
  total (fun t => magnitude t.value + small * nonzero t.value) summands

/-- The count, mass and value of a sum are all zero, or it has a summand. -/
def Consistent (count mass value : R) : Prop :=
  (count = 0 ∧ mass = 0 ∧ value = 0) ∨ (1 ≤ count ∧ value + small ≤ mass ∧ -value + small ≤ mass)

theorem consistent (summands : List Summand) :
    Consistent (countOf summands : R) (massOf summands) (total Summand.value summands) := by
  induction summands with
  | nil => exact .inl ⟨rfl, rfl, rfl⟩
  | cons t rest ih =>
    have := small_pos (R := R)
    simp only [Consistent, countOf, massOf, total] at ih ⊢
    generalize total (nonzero ·.value : Summand → R) rest = count,
      total (fun t => magnitude t.value + small * nonzero t.value : Summand → R) rest = mass at *
    unfold nonzero magnitude; split <;> grind only

/-- The error is at most `count·rate·mass`, if `rate` suits that count and nothing can overflow. -/
def Within (rate count mass value : R) (s : Float32) : Prop :=
  1 ≤ (16777216 - count) * rate → count * rate ≤ 1 → mass ≤ large →
    s.isFinite ∧ magnitude (real s - value) ≤ count * rate * mass

variable {rate count mass value x : R} {s : Float32}

/-- One more rounding of something that has the error of one summand fewer. -/
theorem within_rounded (positive : 0 < rate) (above : value + small ≤ mass)
    (below : -value + small ≤ mass)
    (before : 1 ≤ (16777216 - count) * rate → count * rate ≤ 1 → mass ≤ large →
      Rounded x s ∧ magnitude (x - value) ≤ (count - 1) * rate * mass) :
    Within rate count mass value s := by
  intro suits modest fits
  obtain ⟨rounded, error⟩ := before suits modest fits
  clear before
  have := small_pos (R := R)
  have heavy : 0 ≤ mass := by grind only
  have := scale_le heavy suits; have := scale_le heavy modest
  have := OrderedRing.mul_nonneg (Preorder.le_of_lt positive) heavy
  rw [magnitude_le] at error
  have size : magnitude x ≤ mass - small + (count - 1) * rate * mass := by rw [magnitude_le]; grind only
  obtain ⟨finite, near⟩ := rounded (by grind only)
  have := le_magnitude (real s - x)
  exact ⟨finite, by rw [magnitude_le]; grind only⟩

/-- A part of a sum has at most the error of a whole with `most` summands. -/
theorem Within.part {whole all most : R} (within : Within rate count mass value s) (positive : 0 < rate)
    (heavy : 0 ≤ mass) (suits : 1 ≤ (16777216 - whole) * rate) (modest : whole * rate ≤ 1)
    (fits : all ≤ large) (fewer : count ≤ most) (inside : most ≤ whole) (lighter : mass ≤ all) :
    s.isFinite ∧ real s - value ≤ most * rate * mass ∧ -(real s - value) ≤ most * rate * mass := by
  have := scale_le (Preorder.le_of_lt positive) (Std.le_trans fewer inside)
  obtain ⟨finite, error⟩ := within (by grind only) (by grind only) (Std.le_trans lighter fits)
  have := scale_le (OrderedRing.mul_nonneg (Preorder.le_of_lt positive) heavy) fewer
  exact ⟨finite, magnitude_le.1 (by clear within; grind only)⟩

theorem within_exact (positive : 0 < rate) (consistent : Consistent count mass value)
    (finite : s.isFinite) (exact : real s = value) : Within rate count mass value s := by
  have := small_pos (R := R)
  have signs : 0 ≤ count ∧ 0 ≤ mass := by unfold Consistent at consistent; grind only
  have := OrderedRing.mul_nonneg (OrderedRing.mul_nonneg signs.1 (Preorder.le_of_lt positive)) signs.2
  exact fun _ _ _ => ⟨finite, by rw [magnitude_le]; grind only⟩

theorem real_eq_zero {q : Rat} (zero : (ofRat q : R) = 0) : q = 0 := by
  rw [← ofRat_ofNat (R := R) 0] at zero
  exact Rat.le_antisymm (ofRat_le.1 (Std.le_of_eq zero)) (ofRat_le.1 (Std.le_of_eq zero.symm))

theorem within_add {a b : Float32} {n₁ n₂ m₁ m₂ v₁ v₂ : R} (positive : 0 < rate)
    (c₁ : Consistent n₁ m₁ v₁) (c₂ : Consistent n₂ m₂ v₂)
    (w₁ : Within rate n₁ m₁ v₁ a) (w₂ : Within rate n₂ m₂ v₂ b) :
    Within rate (n₁ + n₂) (m₁ + m₂) (v₁ + v₂) (a + b) := by
  have := small_pos (R := R)
  have signs : 0 ≤ n₁ ∧ 0 ≤ n₂ ∧ 0 ≤ m₁ ∧ 0 ≤ m₂ := by unfold Consistent at c₁ c₂; grind only
  by_cases both : 1 ≤ n₁ ∧ 1 ≤ n₂
  · unfold Consistent at c₁ c₂
    refine within_rounded (x := real a + real b) positive (by grind only) (by grind only)
      fun suits modest fits => ?_
    clear c₁ c₂
    obtain ⟨fa, _, _⟩ := w₁.part (most := n₁ + n₂ - 1) positive signs.2.2.1 suits modest fits
      (by grind only) (by grind only) (by grind only)
    obtain ⟨fb, _, _⟩ := w₂.part (most := n₁ + n₂ - 1) positive signs.2.2.2 suits modest fits
      (by grind only) (by grind only) (by grind only)
    exact ⟨ofRat_add (R := R) _ _ ▸ (add_spec fa fb).rounded, by rw [magnitude_le]; grind only⟩
  intro suits modest fits
  obtain ⟨fa, _, _⟩ := w₁.part (most := n₁) positive signs.2.2.1 suits modest fits
    (Std.le_refl _) (by grind only) (by grind only)
  obtain ⟨fb, _, _⟩ := w₂.part (most := n₂) positive signs.2.2.2 suits modest fits
    (Std.le_refl _) (by grind only) (by grind only)
  have empty : (n₁ = 0 ∧ m₁ = 0 ∧ v₁ = 0) ∨ (n₂ = 0 ∧ m₂ = 0 ∧ v₂ = 0) :=
    c₁.elim .inl fun one => c₂.elim .inr fun other => (both ⟨one.1, other.1⟩).elim
  clear both c₁ c₂ suits modest fits signs
  obtain ⟨finite, exact⟩ := add_zero_spec fa fb (empty.imp
    (by rintro ⟨rfl, rfl, rfl⟩; apply real_eq_zero (R := R); unfold real at *; clear empty; grind only)
    (by rintro ⟨rfl, rfl, rfl⟩; apply real_eq_zero (R := R); unfold real at *; clear empty; grind only))
  refine ⟨finite, ?_⟩
  rw [magnitude_le]; unfold real at *; rw [exact, ofRat_add]
  rcases empty with ⟨rfl, rfl, rfl⟩ | ⟨rfl, rfl, rfl⟩ <;> grind only

theorem within_fused {w h a : Float32} (positive : 0 < rate) (fw : w.isFinite) (fh : h.isFinite)
    (consistent : Consistent count mass value) (within : Within rate count mass value a)
    (nearest : a.isFinite → (toRat w * toRat h + toRat a).abs ≤ pow2 127 →
      IsClosest (toRat w * toRat h + toRat a) s) :
    let t : R := real w * real h
    Within rate (nonzero t + count) (magnitude t + small * nonzero t + mass) (t + value) s := by
  intro t
  have := small_pos (R := R)
  have product : ofRat (toRat w * toRat h) = t := ofRat_mul _ _
  clear_value t
  have signs : 0 ≤ count ∧ value ≤ mass ∧ -value ≤ mass := by unfold Consistent at consistent; grind only
  have heavy : 0 ≤ mass := by grind only
  by_cases zero : t = 0
  · have : magnitude t = 0 := by unfold magnitude; grind only
    rw [nonzero, if_pos zero, this, zero, Semiring.mul_zero]
    simp only [AddCommMonoid.zero_add]
    intro suits modest fits
    obtain ⟨fa, error⟩ := within suits modest fits
    rw [real_eq_zero (product.trans zero), Rat.zero_add] at nearest
    have := scale_le heavy modest
    have sides := magnitude_le.1 error
    have nearest := nearest fa (abs_le_of_large (R := R)
      (by clear nearest within; rw [magnitude_le]; unfold real at sides; grind only))
    have same : toRat s = toRat a := by
      have closer := nearest.closer fa; simp only [Rat.abs] at closer; grind only
    exact ⟨nearest.1, by rwa [real, same]⟩
  rw [nonzero, if_neg zero]
  have size := le_magnitude t
  refine within_rounded (x := t + real a) positive (by grind only) (by grind only)
    fun suits modest fits => ?_
  obtain ⟨fa, _, _⟩ := within.part (most := count) positive heavy suits modest fits
    (Std.le_refl _) (by grind only) (by grind only)
  have approximates : Approximates (toRat w * toRat h + toRat a) s := fun fits =>
    (nearest fa fits).approximates (((binary fw).mul (binary fh)).add (binary fa)) fits
  have rounded := approximates.rounded (R := R)
  rw [ofRat_add, product] at rounded
  have := OrderedRing.mul_nonneg (OrderedRing.mul_nonneg signs.1 (Preorder.le_of_lt positive))
    (show 0 ≤ magnitude t + small by grind only)
  exact ⟨rounded, by clear nearest; rw [magnitude_le]; grind only⟩

theorem SumsTo.within {summands} (sums : SumsTo summands s) (positive : 0 < rate)
    (finite : ∀ t ∈ summands, t.Finite) :
    Within rate (countOf summands) (massOf summands) (total Summand.value summands) s := by
  induction sums with
  | zero =>
    exact within_exact positive (consistent _) zero_spec.1 real_zero
  | constant b =>
    exact within_exact positive (consistent _) (finite _ List.mem_cons_self) (Semiring.add_zero _).symm
  | product w h =>
    obtain ⟨fw, fh⟩ := finite _ List.mem_cons_self
    have product : (ofRat (toRat w * toRat h) : R) = total Summand.value [.product w h] :=
      (ofRat_mul _ _).trans (Semiring.add_zero _).symm
    rcases consistent (R := R) [.product w h] with ⟨_, _, zero⟩ | ⟨some, above, below⟩
    · obtain ⟨finite, exact⟩ := mul_zero_spec fw fh (real_eq_zero (product.trans zero))
      exact within_exact positive (consistent _) finite (by rw [real, exact, zero, ofRat_ofNat])
    refine within_rounded positive above below fun _ _ _ => ⟨(mul_spec fw fh).rounded, ?_⟩
    have := small_pos (R := R)
    have := OrderedRing.mul_nonneg (OrderedRing.mul_nonneg (OrderedAdd.sub_nonneg_iff.2 some)
      (Preorder.le_of_lt positive)) (show 0 ≤ massOf [.product w h] by grind only)
    rw [product, magnitude_le]; grind only
  | add _ _ left right =>
    simp only [countOf, massOf, total_append]
    exact within_add positive (consistent _) (consistent _)
      (left fun t is => finite t (List.mem_append_left _ is))
      (right fun t is => finite t (List.mem_append_right _ is))
  | reorder _ same ih =>
    simp only [countOf, massOf, ← total_perm _ same]
    exact ih fun t is => finite t (same.subset is)
  | fused w h s _ nearest ih =>
    obtain ⟨fw, fh⟩ := finite _ List.mem_cons_self
    exact within_fused positive fw fh (consistent _) (ih fun t is => finite t (List.mem_cons_of_mem _ is))
      (nearest fw fh)

end Netproof
