import Netproof.Direct.System
import Netproof.Direct.Slopes
/-!
The default step of the rule at a variable, and its range, in short natural numbers.

Compiled, those are a hundred times faster than long ones. They count in steps of `2^shift` on the grid.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- The value of a row. Here a term's position is its variable. -/
def weigh (row : List Term) (h : Nat → R) : R := total (fun t => t.weight * h t.position) row

/-- Bounds on `h`, `-h` and `|h|`. -/
structure Range where
  (up down : Int)
  size : Nat

def Range.Has (r : Range) (h : R) : Prop := h ≤ (r.up : R) ∧ -h ≤ (r.down : R) ∧ magnitude h ≤ (r.size : R)

/-- A range in short natural numbers: its size, and how far each end stays from that. -/
structure Coarse where
  (size belowTop aboveBottom : Nat)

def Coarse.of (shift : Nat) (up down : Int) : Coarse :=
  let unit := 1 <<< shift
  let (top, bottom) := (divideUp up unit, divideUp down unit)
  let size := (max top bottom).toNat
  ⟨size, (size - top).toNat, (size - bottom).toNat⟩

def shiftedDifference (a b shift : Nat) : Int := if b ≤ a then ((a - b) <<< shift : Nat) else -((b - a) <<< shift : Nat)

theorem shiftedDifference_eq (a b shift : Nat) : shiftedDifference a b shift = (a <<< shift : Nat) - (b <<< shift : Nat) := by
  simp only [shiftedDifference, Nat.shiftLeft_eq, Nat.sub_mul]; split
  · have := Nat.mul_le_mul_right (2 ^ shift) ‹b ≤ a›; omega
  · have := Nat.mul_le_mul_right (2 ^ shift) (Nat.le_of_not_le ‹_›); omega

@[inline] def Coarse.range (c : Coarse) (shift : Nat) : Range :=
  ⟨shiftedDifference c.size c.belowTop shift, shiftedDifference c.size c.aboveBottom shift, c.size <<< shift⟩

theorem Coarse.of_has {h : R} {up down : Int} (below : h ≤ (up : R)) (above : -h ≤ (down : R)) (shift) :
    ((Coarse.of shift up down).range shift).Has h := by
  have rounded (a : Int) (size : Nat) (enough : divideUp a (1 <<< shift) ≤ size) :
      a ≤ shiftedDifference size (size - divideUp a (1 <<< shift)).toNat shift := by
    have := Int.ediv_mul_le (-a) (b := (2 ^ shift : Nat)) (Int.natCast_ne_zero.2 (Nat.ne_of_gt (Nat.two_pow_pos _)))
    simp only [shiftedDifference_eq, Nat.shiftLeft_eq (Int.toNat _), Nat.shiftLeft_eq size, Int.natCast_mul,
      Int.toNat_of_nonneg (Int.sub_nonneg.2 enough), Int.sub_mul]
    simp only [divideUp, Nat.one_shiftLeft, Int.neg_mul]; omega
  have within (a b : Nat) : shiftedDifference a b shift ≤ (a <<< shift : Nat) := by
    rw [shiftedDifference_eq]; exact Int.sub_le_self _ (Int.natCast_nonneg _)
  have first := rounded up (Coarse.of shift up down).size (by simp only [of]; omega)
  have second := rounded down (Coarse.of shift up down).size (by simp only [of]; omega)
  have top := int_le (R := R) (show up ≤ ((of shift up down).range shift).size from
    Int.le_trans first (within _ _))
  have bottom := int_le (R := R) (show down ≤ ((of shift up down).range shift).size from
    Int.le_trans second (within _ _))
  refine ⟨Std.le_trans below (int_le first), Std.le_trans above (int_le second), magnitude_le.2 ?_⟩
  push_casts at top bottom; clear rounded within first second; grind only

/-- A line that bounds `h`, or `-h`, by a multiple of the variable's row. The slope counts in steps of `2^-30`. -/
structure Line where
  negative : Bool
  (slope plus minus spill : Nat)
  /-- The last three have so many more bits, so that small values keep their precision. -/
  extra : Nat

/-- What a coefficient of this size hands on to the row. -/
@[inline] def Line.multiplier (l : Line) (scale size : Nat) : Nat := (size / scale * l.slope) >>> 30

/-- What it adds to the bound, and takes from it, in steps of `2^(bits + shift)`. -/
@[inline] def Line.gain (l : Line) (bits size : Nat) : Nat := ((size >>> bits + 1) * l.plus + l.spill) >>> l.extra + 1
@[inline] def Line.loss (l : Line) (bits size : Nat) : Nat := (size >>> bits * l.minus) >>> l.extra

def Line.Bounds (l : Line) (scale bits shift : Nat) (h row : R) : Prop :=
  ∀ size : Nat, size * h ≤ (if l.negative then -(l.multiplier scale size : R) else l.multiplier scale size) * row +
    ((2 ^ (bits + shift) : Nat) : R) * (l.gain bits size - l.loss bits size)

/-- From `2^30·scale·h ≤ slope·row + most`, where the row's value is at most `reach` steps in size. -/
def Line.of (scale shift extra : Nat) (slope most : Int) (reach : Nat) : Line :=
  let height := divideUp most (scale <<< (30 + shift))
  ⟨slope < 0, slope.natAbs, height.toNat, (-height).toNat,
    if slope = 0 then 0 else ((1073741824 + slope.natAbs) * reach) >>> 30 + 1, extra⟩

theorem Line.of_bounds {scale bits shift extra reach : Nat} {slope most : Int} {h row : R} (positive : 0 < scale)
    (line : (1073741824 : Nat) * (scale * h) ≤ slope * row + most) (modest : magnitude row ≤ ((reach * (2 ^ bits * 2 ^ shift) : Nat) : R)) :
    (Line.of scale shift extra slope most reach).Bounds scale bits (shift + extra) h row := by
  intro size
  have whole : 0 < scale <<< (30 + shift) := by rw [Nat.shiftLeft_eq]; exact Nat.mul_pos positive (Nat.two_pow_pos _)
  have ceiling := (quotient_near (R := R) (-most) whole).1
  have weight := Term.of_weight (R := R) 0 slope
  generalize same : Line.of scale shift extra slope most reach = l
  obtain ⟨lost, parts, little⟩ : ∃ lost, size * slope.natAbs = l.multiplier scale size * (1073741824 * scale) + lost ∧
      lost * reach ≤ l.spill * (1073741824 * scale) := by
    subst same; simp only [multiplier, of, Nat.shiftRight_eq_div_pow]
    split
    · exact ⟨0, by simp [‹slope = 0›], by simp⟩
    generalize slope.natAbs = s
    refine ⟨scale * (size / scale * s % 2 ^ 30) + size % scale * s, ?_, ?_⟩
    · have := Nat.div_add_mod size scale; have := Nat.div_add_mod (size / scale * s) (2 ^ 30)
      generalize size / scale = q, size % scale = r at *; generalize q * s / 2 ^ 30 = m, q * s % 2 ^ 30 = t at *
      clear line modest ceiling weight whole; grind only
    have := Nat.mul_le_mul_right reach (Nat.add_le_add
      (Nat.mul_le_mul_left scale (Nat.le_of_lt (Nat.mod_lt (size / scale * s) (Nat.two_pow_pos 30))))
      (Nat.mul_le_mul_right s (Nat.le_of_lt (Nat.mod_lt size positive))))
    refine Nat.le_trans this (Nat.le_trans (Nat.le_of_eq ?_) (Nat.le_trans (Nat.mul_le_mul_left scale (Nat.le_of_lt
      (Nat.lt_mul_div_succ ((1073741824 + s) * reach) (Nat.two_pow_pos 30)))) (Nat.le_of_eq ?_)))
    · simp only [Nat.add_mul, Nat.mul_add, Nat.mul_assoc]
    · generalize (1073741824 + s) * reach / _ + 1 = n; rw [show 2 ^ 30 = 1073741824 from rfl]; generalize 1073741824 = one; ac_rfl
  have below := nat_le (R := R) (Nat.mul_le_mul_right l.minus (Nat.mul_div_le size (2 ^ bits)))
  have above := nat_le (R := R) (Nat.mul_le_mul_right l.plus (Nat.le_of_lt (Nat.lt_mul_div_succ size (Nat.two_pow_pos bits))))
  have height := congrArg (Int.cast (R := R)) (show -most / (scale <<< (30 + shift) : Nat) = l.minus - l.plus by
    subst same; simp only [of, divideUp]; omega)
  rw [height, Nat.shiftLeft_eq, Nat.pow_add, show 2 ^ 30 = 1073741824 from rfl] at ceiling
  have sign : (slope : R) = if l.negative then -(slope.natAbs : R) else slope.natAbs := same ▸ weight.symm
  have factor := OrderedRing.mul_pos (nat_pos (R := R) (show 0 < 1073741824 by decide)) (nat_pos positive)
  have parts := congrArg (fun n : Nat => (n : R) * row) parts; have little := nat_le (R := R) (Nat.mul_le_mul_right (2 ^ bits * 2 ^ shift) little)
  have spilt := magnitude_le.1 (magnitude_mul_le (a := (lost : R)) (Std.le_of_eq (if_pos (nat_nonneg lost))) modest)
  have line := scale_le (nat_nonneg size) line; have ceiling := scale_le (nat_nonneg size) ceiling
  have step := OrderedRing.mul_nonneg (Preorder.le_of_lt factor) (nat_nonneg (2 ^ shift))
  have below := scale_le step below; have above := scale_le step above
  have finer (up down : Nat) : ((2 ^ bits * 2 ^ shift : Nat) : R) * (up - down) ≤
      ((2 ^ (bits + (shift + extra)) : Nat) : R) * ((up >>> extra + 1 : Nat) - (down >>> extra : Nat)) := by
    have above := nat_le (R := R) (Nat.le_of_lt (Nat.lt_mul_div_succ up (Nat.two_pow_pos extra)))
    have below := nat_le (R := R) (Nat.mul_div_le down (2 ^ extra))
    rw [← Nat.add_assoc, Nat.pow_add, Nat.pow_add, Semiring.natCast_mul _ (2 ^ extra), Semiring.mul_assoc, Nat.shiftRight_eq_div_pow,
      Nat.shiftRight_eq_div_pow]
    refine scale_le (nat_nonneg _) ?_
    generalize up / 2 ^ extra + 1 = a, down / 2 ^ extra = b at *; generalize 2 ^ extra = unit at *
    push_casts at above below; clear same weight height parts sign; grind only
  rw [gain, loss, show l.extra = extra from same ▸ rfl]
  refine Std.le_trans ?_ (OrderedAdd.add_le_add (Std.le_refl _) (finer _ _))
  rw [← scale_le_iff factor, Nat.shiftRight_eq_div_pow]; clear finer
  clear same weight height whole step
  generalize l.multiplier scale size = m, size / 2 ^ bits = q, 1073741824 = one, slope.natAbs = s at *
  generalize 2 ^ bits = coarse, 2 ^ shift = fine at *
  push_casts at parts little ceiling below above ⊢
  have := Std.le_of_eq parts; have := Std.le_of_eq parts.symm
  rw [sign] at line; clear sign parts
  cases negative : l.negative <;> simp only [negative, if_true, Bool.false_eq_true, if_false] at line ⊢ <;> grind only

end Netproof
