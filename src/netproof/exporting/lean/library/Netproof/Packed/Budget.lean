import Netproof.Packed.Executions
import Netproof.Rounding.Sums
/-! The checker's budget for a neuron covers every binary32 evaluation of its sum. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]
variable {s : Scale} {z : Float32}

theorem covers_sound {summands} (sums : SumsTo summands z) (finite : ∀ t ∈ summands, t.Finite)
    (grid : 0 < s.grid) {most count slack : Nat} (covers : s.covers most count slack)
    (light : Format.binary32.unit * s.grid * total (magnitude ·.value) summands ≤ (most : R))
    (few : countOf summands ≤ (count : R)) :
    z.isFinite ∧
      Format.binary32.unit * s.grid * magnitude (real z - total Summand.value summands) ≤ (slack : R) := by
  simp only [Scale.covers, Bool.and_eq_true, Nat.ble_eq] at covers
  obtain ⟨⟨short, fits⟩, enough⟩ := covers
  have power (e : Int) (n : Nat)
      (same : Rat.mul (Rat.ofInt Format.binary32.unit) (pow2 e) = Rat.ofInt (2 ^ n : Nat)) :
      ((Nat.shiftLeft s.grid n : Nat) : R) = Format.binary32.unit * s.grid * ofRat (pow2 e) := by
    have := (ofRat_mul (R := R) _ _).symm.trans ((congrArg ofRat same).trans (ofRat_nat (2 ^ n)))
    rw [show Nat.shiftLeft s.grid n = s.grid * 2 ^ n from Nat.shiftLeft_eq _ _, Semiring.natCast_mul, ← this,
      ← Semiring.mul_assoc, CommSemiring.mul_comm (s.grid : R)]
    congr 2; exact ofRat_nat _
  have factor := OrderedRing.mul_pos (Format.binary32.unit_pos (R := R)) (nat_pos grid)
  have spare : ((Nat.sub 16777216 count : Nat) : R) = 16777216 - count := by
    have := congrArg (fun n : Nat => (n : R)) (show 16777216 - count + count = 16777216 by omega)
    simp only [Semiring.natCast_add] at this
    exact AddCommGroup.add_sub_cancel.symm.trans
      (congrArg (· - (count : R)) (this.trans (Semiring.natCast_eq_ofNat _)))
  have short : (count : R) ≤ 8388608 := Semiring.natCast_eq_ofNat (α := R) 8388608 ▸ nat_le short
  have fits := nat_le (R := R) fits; have enough := nat_le (R := R) enough
  simp only [Nat.add_eq, Nat.mul_eq, Semiring.natCast_add, Semiring.natCast_mul, spare,
    power (-126) 23 (by decide +kernel), power 126 275 (by decide +kernel)] at fits enough
  rw [← small] at fits enough; rw [← large] at fits
  clear power spare
  generalize (Format.binary32.unit : R) * s.grid = k, (count : R) = n, (most : R) = m,
    (slack : R) = budget at *
  have mass : (massOf summands : R) = total (magnitude ·.value) summands + small * countOf summands := by
    clear sums finite light few
    induction summands <;> simp only [massOf, countOf, total] at * <;> grind only
  have heavy : k * massOf summands ≤ m + n * (k * small) := by
    have := scale_le (Preorder.le_of_lt (OrderedRing.mul_pos factor small_pos)) few
    rw [mass]; clear mass finite; grind only
  have signs : (0 : R) ≤ countOf summands ∧ (0 : R) ≤ massOf summands := by
    have := consistent (R := R) summands; have := small_pos (R := R)
    unfold Consistent at *; clear mass finite fits enough heavy light; grind only
  have room : 0 < 16777216 - n := by clear mass finite; grind only
  have rate := Field.IsOrdered.inv_pos_iff.2 room
  have inverse := Field.mul_inv_cancel (Preorder.ne_of_gt room)
  have within := sums.within rate finite
  clear mass finite light
  generalize (16777216 - n)⁻¹ = c, (countOf summands : R) = q, (massOf summands : R) = M at *
  have positive := Preorder.le_of_lt rate
  have fewer := scale_le positive few
  have := scale_le positive short
  obtain ⟨finite, error⟩ := within (by clear within; grind only) (by clear within; grind only)
    ((scale_le_iff factor).1 (Std.le_trans heavy fits))
  refine ⟨finite, ?_⟩
  calc k * magnitude _ ≤ k * (q * c * M) := scale_le (Preorder.le_of_lt factor) error
    _ ≤ c * (n * (m + n * (k * small))) := by
      have := scale_le (OrderedRing.mul_nonneg (Preorder.le_of_lt factor) signs.2) fewer
      have := scale_le (OrderedRing.mul_nonneg positive (Std.le_trans signs.1 few)) heavy
      clear within inverse error; grind only
    _ ≤ c * ((16777216 - n) * budget) := scale_le positive enough
    _ = budget := by rw [← Semiring.mul_assoc, CommSemiring.mul_comm c, inverse, Semiring.one_mul]

theorem Term.present_eq (t : Term) : (t.present : R) = nonzero t.weight := by
  by_cases zero : t.size = 0
  · simp [Term.present, Term.weight, nonzero, zero, Semiring.natCast_zero, AddCommGroup.neg_zero]
  · have := nat_pos (R := R) (Nat.pos_of_ne_zero zero)
    rw [show t.present = 1 by simp only [Term.present, Nat.sub_eq]; omega, Semiring.natCast_one]
    clear zero; unfold nonzero Term.weight; grind only

theorem Neuron.within_budget {n : Neuron} {values : List Float32} (sums : SumsTo (n.summands values) z)
    (wellFormed : n.wellFormed .binary32 true values.length) (grid : 0 < s.grid)
    (finite : ∀ v ∈ values, v.isFinite) {slack : Nat}
    (afforded : (n.node .binary32 true s.grid values.length).Affords s
      (onGrid s (values.map (real (R := R)))) slack) :
    z.isFinite ∧
      magnitude ((Format.binary32.unit : R) * s.grid *
        (real z - n.sum .binary32 real values (float 0))) ≤ (slack : R) := by
  obtain ⟨reads, -, words⟩ := Neuron.wellFormed_iff.1 wellFormed
  obtain ⟨weights, bias, -⟩ := words rfl
  obtain ⟨most, count, light, few, covers⟩ := afforded
  have operands : ∀ operand ∈ n.operands values (float 0), finiteWord operand.1 ∧ operand.2.isFinite := by
    intro operand member
    obtain ⟨i, _, rfl⟩ := List.getElem_of_mem member
    simp only [Neuron.operands, List.getElem_zipWith]
    refine ⟨weights _ (List.getElem_mem _), finite _ ?_⟩
    rw [List.getD_eq_getElem?_getD, List.getElem?_eq_getElem (reads _ (List.getElem_mem _))]
    exact List.getElem_mem _
  have overSummands (F : R → R) : total (F ·.value) (n.summands values) =
      total (fun operand => F (ofRat (Format.binary32.value operand.1) * real operand.2))
        (n.operands values (float 0)) +
        F (ofRat (Format.binary32.value n.bias)) := by
    simp only [Neuron.summands, total_append, total_map, total, Summand.value, real, (float_spec bias).2,
      Semiring.add_zero]
    congr 1
    exact total_congr fun operand is => by rw [(float_spec (operands operand is).1).2]
  have overTerms := (n.total_terms .binary32 s (real (R := R)) values (float 0) reads).2
  have unit := Format.binary32.unit_pos (R := R)
  have positive := nat_pos (R := R) grid
  have factor := Preorder.le_of_lt (OrderedRing.mul_pos unit positive)
  rw [magnitude_scale factor, show n.sum .binary32 real values (float 0) = _ from (overSummands id).symm]
  refine covers_sound sums ?_ grid covers ?_ ?_
  · exact List.forall_mem_append.2 ⟨List.forall_mem_map.2 fun operand is =>
      ⟨(float_spec (operands operand is).1).1, (operands operand is).2⟩,
      List.forall_mem_singleton.2 (float_spec bias).1⟩
  · rw [overSummands magnitude, Semiring.left_distrib, Semiring.natCast_add, ← total_scale]
    refine OrderedAdd.add_le_add (Std.le_trans (Std.le_of_eq (overTerms (·.size * magnitude ·)
      (fun w h => Format.binary32.unit * s.grid * magnitude (ofRat (Format.binary32.value w) * h))
      fun p w h => ?_).symm) light) ?_
    · rw [← Term.magnitude_weight, ← magnitude_mul, ← magnitude_scale factor, Format.term_weight]
      congr 1; simp only [Semiring.mul_assoc, CommSemiring.mul_left_comm]
    · rw [← magnitude_scale factor, CommSemiring.mul_comm _ (s.grid : R), Semiring.mul_assoc,
        ← n.node_bias .binary32 true s.grid values.length, magnitude_le,
        ← Ring.intCast_natCast, ← Ring.intCast_neg]
      exact ⟨int_le (by omega), int_le (by omega)⟩
  · rw [countOf, overSummands nonzero, Semiring.natCast_add, Semiring.natCast_one]
    refine OrderedAdd.add_le_add (Std.le_trans (Std.le_of_eq (overTerms (·.present * nonzero ·)
      (fun w h => nonzero (ofRat (Format.binary32.value w) * h)) fun p w h => ?_).symm) few) ?_
    · simp only [Term.present_eq, Format.term_weight, nonzero_mul, Semiring.one_mul,
        show nonzero (s.grid : R) = 1 from if_neg (Preorder.ne_of_gt positive),
        show nonzero (Format.binary32.unit : R) = 1 from if_neg (Preorder.ne_of_gt unit)]
    · unfold nonzero; split
      · exact OrderedRing.zero_le_one
      · exact Std.le_refl _

end Netproof
