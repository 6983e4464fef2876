import Netproof.Claims
import Netproof.Rounding.Sums
import Netproof.Statement.Graph
/-!
Rounding is monotone. So a sum of `Float32` is as a graph states it, and a rounded point stays between
the rounded ends of its range.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

theorem OnGrid.exists_float {f : Rat} (onGrid : OnGrid f) (small : f.abs ≤ pow2 127) : ∃ y : Float32, y.isFinite ∧ toRat y = f := by
  obtain ⟨m, e, rfl, bounds⟩ := id onGrid
  obtain ⟨finite, -, faithful⟩ := (normalize_spec m e .positive).packed small
  exact ⟨_, finite, Rat.le_antisymm ((faithful _ onGrid).2 Rat.le_refl) ((faithful _ onGrid).1 Rat.le_refl)⟩

theorem Representable.gap {a b : Rat} (first : Representable a) (second : Representable b) (less : b < a) : pow2 (-149) ≤ a - b := by
  obtain ⟨m, e, rfl, -, -, least⟩ := first; obtain ⟨n, f, rfl, -, -, also⟩ := second
  obtain ⟨i, one⟩ := pow2_multiple least; obtain ⟨j, other⟩ := pow2_multiple also
  rw [one, other, ← Rat.mul_assoc, ← Rat.mul_assoc, ← Rat.intCast_mul, ← Rat.intCast_mul] at less ⊢
  generalize m * i = p, n * j = q at less ⊢
  have more : q + 1 ≤ p := Rat.intCast_lt_intCast.1 ((Rat.mul_lt_mul_right (pow2_pos _)).1 less)
  have := Rat.mul_le_mul_of_nonneg_right (Rat.intCast_le_intCast.2 more) (Rat.le_of_lt (pow2_pos (-149)))
  rw [Rat.intCast_add, Rat.intCast_one] at this; clear one other less more; grind only

theorem IsClosest.faithful {x : Rat} {y} (closest : IsClosest x y) (binary : Binary x) (small : x.abs ≤ pow2 127) :
    Faithful x (toRat y) := by
  obtain ⟨m, e, rfl⟩ := binary
  obtain ⟨finite, -, faithful⟩ := (normalize_spec m e .positive).packed small
  intro f onGrid
  have other := faithful f onGrid
  have closer := closest.closer finite
  by_cases modest : f.abs ≤ pow2 127
  · obtain ⟨same, finite, rfl⟩ := onGrid.exists_float modest
    have closer := closest.closer finite
    clear other faithful; simp only [Rat.abs] at closer; grind only
  obtain ⟨top, finite, high⟩ := OnGrid.exists_float (f := pow2 127) ⟨1, 127, by decide +kernel⟩ (by decide +kernel)
  obtain ⟨bottom, bounded, low⟩ := OnGrid.exists_float (f := -pow2 127) ⟨-1, 127, by decide +kernel⟩ (by decide +kernel)
  have above := closest.closer finite; have below := closest.closer bounded
  rw [high] at above; rw [low] at below; rw [abs_le] at small modest
  clear other faithful closer; simp only [Rat.abs] at above below; grind only

theorem Pointwise.of_append {α β : Type} {related : α → β → Prop} {as one other} (pointwise : Pointwise related as (one ++ other)) :
    ∃ first second, as = first ++ second ∧ Pointwise related first one ∧ Pointwise related second other := by
  induction one generalizing as with
  | nil => exact ⟨[], as, rfl, .nil, pointwise⟩
  | cons _ _ ih =>
    obtain _ | ⟨head, rest⟩ := pointwise
    obtain ⟨first, second, rfl, left, right⟩ := ih rest
    exact ⟨_ :: first, second, rfl, .cons head left, right⟩

theorem Pointwise.of_perm {α β : Type} {related : α → β → Prop} {one other} (same : List.Perm one other) {as}
    (pointwise : Pointwise related as other) : ∃ moved, moved.Perm as ∧ Pointwise related moved one := by
  induction same generalizing as with
  | nil => exact ⟨as, .refl _, pointwise⟩
  | cons _ _ ih =>
    obtain _ | ⟨head, rest⟩ := pointwise
    obtain ⟨moved, same, rest⟩ := ih rest
    exact ⟨_, same.cons _, .cons head rest⟩
  | swap =>
    obtain _ | ⟨first, _ | ⟨second, rest⟩⟩ := pointwise
    exact ⟨_, .swap .., .cons second (.cons first rest)⟩
  | trans _ _ first second =>
    obtain ⟨_, same, pointwise⟩ := second pointwise
    exact (first pointwise).imp fun _ => And.imp_left (·.trans same)

theorem natAbs_sum_le (steps : List Int) : steps.sum.natAbs ≤ (steps.map Int.natAbs).sum := by
  induction steps <;> simp only [List.map, List.sum_cons, List.sum_nil] <;> omega

/-- A sum that cannot overflow. -/
structure Modest (R : Type) [Field R] [LE R] [LT R] (summands : List Summand) : Prop where
  finite : ∀ t ∈ summands, t.Finite
  few : (countOf summands : R) ≤ 8388608
  light : (massOf summands : R) ≤ large

variable {summands one other : List Summand} {s : Float32}

theorem sizes_nonneg (summands) : (0 : R) ≤ countOf summands ∧ (0 : R) ≤ massOf summands ∧
    magnitude (total Summand.value summands : R) ≤ massOf summands := by
  have := consistent (R := R) summands; have := small_pos (R := R)
  rw [magnitude_le]; unfold Consistent at *; grind only

theorem Modest.parts (modest : Modest R (one ++ other)) :
    Modest R one ∧ Modest R other ∧ (massOf one + massOf other : R) ≤ large := by
  obtain ⟨finite, few, light⟩ := modest
  obtain ⟨left, right⟩ := List.forall_mem_append.1 finite
  have first := sizes_nonneg (R := R) one; have second := sizes_nonneg (R := R) other
  rw [countOf, total_append, ← countOf, ← countOf] at few; rw [massOf, total_append, ← massOf, ← massOf] at light
  refine ⟨⟨left, ?_, ?_⟩, ⟨right, ?_, ?_⟩, light⟩ <;> clear finite left right <;> grind only

theorem SumsTo.error (sums : SumsTo summands s) (modest : Modest R summands) {k : R} (few : countOf summands ≤ k)
    (short : k ≤ 8388608) : s.isFinite ∧ (16777216 - k) * magnitude (real s - total Summand.value summands) ≤ k * massOf summands := by
  have room : 0 < 16777216 - k := by grind only
  have rate := Field.IsOrdered.inv_pos_iff.2 room
  have inverse := Field.mul_inv_cancel (Preorder.ne_of_gt room)
  have within := sums.within rate modest.finite
  generalize (16777216 - k)⁻¹ = c at *
  have fewer := scale_le (Preorder.le_of_lt rate) few
  have := scale_le (Preorder.le_of_lt rate) short
  obtain ⟨finite, error⟩ := within (by clear within; grind only) (by clear within; grind only) modest.light
  refine ⟨finite, Std.le_trans (scale_le (Preorder.le_of_lt room) error) ?_⟩
  rw [show (16777216 - k) * (countOf summands * c * massOf summands) = countOf summands * massOf summands by
    clear within error; grind only]
  exact OrderedRing.mul_le_mul_of_nonneg_right few (sizes_nonneg _).2.1

theorem SumsTo.bounded (sums : SumsTo summands s) (modest : Modest R summands) :
    s.isFinite ∧ magnitude (real s : R) ≤ 2 * massOf summands := by
  refine (sums.error modest modest.few (Std.le_refl _)).imp_right fun error => ?_
  have := magnitude_le.1 (sizes_nonneg (R := R) summands).2.2
  have := le_magnitude (real s - total Summand.value summands : R)
  rw [magnitude_le]; grind only

theorem SumsTo.keeps_order (sums : SumsTo summands s) (modest : Modest R summands) {sign : R} (either : sign = 1 ∨ sign = -1)
    {e : Int} (least : -149 ≤ e) {steps : List Int} (short : (steps.map Int.natAbs).sum ≤ 2 ^ 24)
    (bounds : Pointwise (fun (n : Int) t => n * ofRat (pow2 e) ≤ sign * Summand.value t) steps summands) :
    steps.sum * ofRat (pow2 e) ≤ sign * real s := by
  have rounded {x : Rat} {y : Float32} {steps : List Int} (short : (steps.map Int.natAbs).sum ≤ 2 ^ 24)
      (faithful : Faithful x (toRat y)) (bound : steps.sum * ofRat (pow2 e) ≤ sign * ofRat x) :
      steps.sum * ofRat (pow2 e) ≤ sign * real y := by
    have onGrid : OnGrid (Rat.ofInt steps.sum * pow2 e) := ⟨_, e, rfl, Nat.le_trans (natAbs_sum_le _) short, least⟩
    rw [← ofRat_ofInt, ← ofRat_mul] at bound ⊢
    rcases either with rfl | rfl <;> simp only [Ring.neg_mul, Semiring.one_mul, real, ← ofRat_neg, ofRat_le] at bound ⊢
    · exact (faithful _ onGrid).1 bound
    · exact (faithful.neg _ onGrid).1 bound
  have single (t : Summand) : magnitude (t.value : R) ≤ massOf [t] := by
    simpa only [total, Semiring.add_zero] using (sizes_nonneg (R := R) [t]).2.2
  induction sums generalizing steps with
  | zero => cases bounds; rw [real_zero]; simp only [List.sum_nil]; push_casts; clear rounded single; grind only
  | constant b => obtain _ | ⟨bound, _ | _⟩ := bounds; simpa [Summand.value] using bound
  | product w h =>
    obtain _ | ⟨bound, _ | _⟩ := bounds
    obtain ⟨fw, fh⟩ := modest.finite _ (.head _)
    refine rounded short ((mul_rounds (fits fw).1 (fits fh).1).packed (abs_le_of_large (R := R) ?_)).2.2
      (by simpa [Summand.value, ofRat_mul, real, toRat] using bound)
    have size := single (.product w h); have := modest.light; have := (sizes_nonneg (R := R) [.product w h]).2.1
    simp only [Summand.value, real, toRat] at size; rw [ofRat_mul]; clear rounded single; grind only
  | @add _ _ a b left right first second =>
    obtain ⟨one, other, rfl, below, rest⟩ := bounds.of_append
    obtain ⟨modest, also, light⟩ := modest.parts
    obtain ⟨fa, sizeA⟩ := left.bounded modest; obtain ⟨fb, sizeB⟩ := right.bounded also
    refine rounded short ((add_rounds (fits fa).1 (fits fb).1).packed (abs_le_of_large (R := R) ?_)).2.2 ?_ <;>
      rw [show ofRat (unpackedValue a.toModel.unpack + unpackedValue b.toModel.unpack) = (real a + real b : R) from ofRat_add _ _]
    · rw [magnitude_le] at *; clear rounded single first second; grind only
    rw [List.map_append, List.sum_append] at short
    have := first modest (by omega) below; have := second also (by omega) rest
    rw [List.sum_append]; push_casts; clear rounded single first second; grind only
  | reorder _ same ih =>
    obtain ⟨moved, also, bounds⟩ := bounds.of_perm same
    rw [show steps.sum = moved.sum from also.symm.foldr_eq' (by intros; omega) 0]
    exact ih ⟨fun t is => modest.finite t (same.subset is), by rw [countOf, total_perm _ same]; exact modest.few,
      by rw [massOf, total_perm _ same]; exact modest.light⟩ (by rwa [(also.map _).sum_nat]) bounds
  | @fused rest a w h s sums closest ih =>
    obtain _ | ⟨bound, bounds⟩ := bounds
    obtain ⟨fw, fh⟩ := modest.finite _ (.head _)
    obtain ⟨-, also, light⟩ := Modest.parts (one := [.product w h]) modest
    obtain ⟨fa, size⟩ := sums.bounded also
    have value : ofRat (toRat w * toRat h + toRat a) = (Summand.value (.product w h) + real a : R) := by
      rw [ofRat_add, ofRat_mul]; rfl
    have small : (toRat w * toRat h + toRat a).abs ≤ pow2 127 := abs_le_of_large (R := R) (by
      have own := single (.product w h)
      rw [value]; rw [magnitude_le] at size own ⊢; clear rounded single ih closest; grind only)
    refine rounded short ((closest fw fh fa small).faithful (((binary fw).mul (binary fh)).add (binary fa)) small) ?_
    have := ih also (by rw [List.map_cons, List.sum_cons] at short; omega) bounds
    rw [value, List.sum_cons]; push_casts; clear rounded single ih closest; grind only

theorem massOf_le {k : R} (few : countOf summands ≤ k) :
    massOf summands ≤ total (magnitude ·.value) summands + k * ofRat (2 ^ 24 * underflow 0) := by
  have := scale_le (Preorder.le_of_lt small_pos) few
  rw [massOf, total_add, total_scale, ← countOf, show 2 ^ 24 * underflow 0 = pow2 (-126) by decide +kernel, ← small]
  grind only

theorem SumsTo.sums (sums : SumsTo summands s) (modest : Modest R summands) :
    Sums 0 0 (summands.map (Summand.value (R := R))) (real s) := by
  refine ⟨fun k few short => ?_, fun _ sign either e steps least short bounds => sums.keeps_order modest either least short ?_⟩
  · simp only [total_map, Semiring.natCast_zero, Semiring.add_zero, ofRat_ofNat, id] at few ⊢
    have error := (sums.error modest few (Semiring.natCast_eq_ofNat (α := R) 8388608 ▸ nat_le short)).2
    have := scale_le (nat_nonneg k) (massOf_le few)
    generalize (ofRat (2 ^ 24 * underflow 0) : R) = tiny at *; clear short; grind only
  · simpa [pointwise_iff, pow2] using bounds

/-- The step between floats at `edge`, and the least float that `edge` may round to, in such steps. -/
def singleParts (edge : Rat) : Int × Int :=
  let guess : Int := edge.num.natAbs.log2 - edge.den.log2
  let step := max ((if edge.abs < pow2 guess then guess - 1 else guess) - 23) (-149)
  ((edge / pow2 step - 1 / 2).ceil, step)

def singleBelow (edge : Rat) : Rat := Rat.ofInt (singleParts edge).1 * pow2 (singleParts edge).2

def singleAbove (edge : Rat) : Rat := -singleBelow (-edge)

def roundsInRange (low high : Rat) : Bool := [low, -high].all fun edge =>
  edge.abs ≤ 2 ^ 127 ∧ (singleBelow edge).abs ≤ pow2 126 ∧ (singleParts edge).1.natAbs ≤ 2 ^ 24 ∧
    roundsUpTo edge (singleBelow edge) (singleParts edge).2

theorem IsNearest.between {x : R} {y low high} (nearest : IsNearest x y) (above : ofRat low ≤ x) (below : x ≤ ofRat high)
    (checked : roundsInRange low high) : IsClosest x y ∧ singleBelow low ≤ toRat y ∧ toRat y ≤ singleAbove high ∧
      (toRat y).abs ≤ pow2 126 ∧ -2 ^ 127 ≤ low ∧ high ≤ 2 ^ 127 := by
  simp only [roundsInRange, List.all_cons, List.all_nil, Bool.and_true, Bool.and_eq_true, decide_eq_true_eq, abs_le] at checked
  obtain ⟨⟨lowFits, small, short, first⟩, highFits, also, brief, second⟩ := checked
  have modest : -2 ^ 127 ≤ low ∧ high ≤ 2 ^ 127 := by
    generalize (2 ^ 127 : Rat) = most at *; clear first second short brief above below; grind only
  have closest := nearest.closest above below modest
  have : pow2 126 ≤ pow2 127 := by decide +kernel
  have onGrid {edge} (short : (singleParts edge).1.natAbs ≤ 2 ^ 24) : OnGrid (singleBelow edge) :=
    ⟨_, _, rfl, short, Int.le_max_right _ _⟩
  obtain ⟨a, fa, least⟩ := (onGrid short).exists_float (abs_le.2 ⟨Rat.le_trans small.1 this, Rat.le_trans small.2 this⟩)
  obtain ⟨b, fb, most⟩ := (onGrid brief).neg.exists_float
    (abs_le.2 ⟨Rat.le_trans also.2 this, by rw [Rat.neg_neg]; exact Rat.le_trans also.1 this⟩)
  have lower := least ▸ closest.at_least fa above (least ▸ first)
  have upper := most ▸ closest.at_most fb below (by rw [most, Rat.neg_neg]; exact second)
  exact ⟨closest, lower, upper, abs_le.2 ⟨Rat.le_trans upper also.2, Rat.le_trans (Rat.neg_le_neg lower) small.2⟩, modest⟩

theorem IsClosest.whole {n : Int} {y} (closest : IsClosest (ofRat (Rat.ofInt n) : R) y) (small : n.natAbs ≤ 2 ^ 24) :
    toRat y = Rat.ofInt n := by
  have : (16777216 : Rat) ≤ pow2 127 := by decide +kernel
  have high := Rat.intCast_le_intCast.2 (show n ≤ 16777216 by omega)
  have low := Rat.intCast_le_intCast.2 (show -n ≤ 16777216 by omega)
  obtain ⟨same, finite, value⟩ := OnGrid.exists_float (f := Rat.ofInt n) ⟨n, 0, (Rat.mul_one _).symm, small, by omega⟩
    (abs_le.2 ⟨Rat.le_trans high this, Rat.le_trans (Rat.intCast_neg n ▸ low) this⟩)
  have below := closest.below finite; have above := closest.above finite
  simp only [real, ← ofRat_lt (R := R), value] at below above
  refine Rat.le_antisymm ?_ ?_ <;> rw [← ofRat_le (R := R)] <;> clear high low this small <;> grind only

end Netproof
