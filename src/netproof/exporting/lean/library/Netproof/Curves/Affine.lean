import Netproof.Field
/-!
Affine arithmetic (Comba and Stolfi, 1993) in one variable `t`, beside interval arithmetic.

Every number is an integer that counts in steps of `1 / unit`. The line makes the error of an enclosure
quadratic in its width, and the interval keeps signs and ranges exactly.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

structure Affine where
  (middle slope error low high : Int)

structure Affine.Has (a : Affine) (unit : Nat) (t v : R) : Prop where
  near : magnitude (unit * v - (a.middle + a.slope * t)) ≤ (a.error : R)
  above : (a.low : R) ≤ unit * v
  below : unit * v ≤ (a.high : R)

def Affine.box (low high : Int) : Affine := ⟨(low + high) / 2, 0, high - (low + high) / 2, low, high⟩

/-- Within other ends too. A line that has become useless is dropped, so that its numbers cannot explode. -/
def Affine.within (a : Affine) (unit : Nat) (low high : Int) : Affine :=
  let reach := a.slope.natAbs + a.error
  let low := max low (a.middle - reach)
  let high := min high (a.middle + reach)
  if high - low + unit < a.error then .box low high else { a with low, high }

def Affine.add (a b : Affine) : Affine :=
  ⟨a.middle + b.middle, a.slope + b.slope, a.error + b.error, a.low + b.low, a.high + b.high⟩

/-- The most that a product can be, with each factor between two ends. -/
def mostProduct (low high low' high' : Int) : Int := max (max (low * low') (low * high')) (max (high * low') (high * high'))

def Affine.mul (unit : Nat) (a b : Affine) : Affine :=
  let lost := (a.middle.natAbs + a.slope.natAbs + a.error) * b.error + (b.middle.natAbs + b.slope.natAbs) * a.error +
    (a.slope * b.slope).natAbs
  Affine.within ⟨a.middle * b.middle / unit, (a.middle * b.slope + b.middle * a.slope) / unit, lost / unit + 3, 0, 0⟩ unit
    (if 0 ≤ a.low ∧ 0 ≤ b.low then a.low * b.low / unit else -mostProduct (-a.high) (-a.low) b.low b.high / unit)
    (divideUp (if 0 ≤ a.low ∧ 0 ≤ b.low then a.high * b.high else mostProduct a.low a.high b.low b.high) unit)

def Affine.square (unit : Nat) (a : Affine) : Affine :=
  let product := a.mul unit a
  { product with low := max 0 product.low }

def Affine.number (unit : Nat) (centre radius : Rat) : Affine :=
  if radius = 0 then .box (unit * centre.num / centre.den) (divideUp (unit * centre.num) centre.den)
  else .box (Rat.ofInt unit * (centre - radius.abs)).floor (Rat.ofInt unit * (centre + radius.abs)).ceil

def Affine.neg (a : Affine) : Affine := ⟨-a.middle, -a.slope, a.error, -a.high, -a.low⟩

/-- With any `c`, the inverse `y` of `x` is `c·(2 - c·x) + y·(1 - c·x)²`. -/
def Affine.positiveInverse (unit : Nat) (a : Affine) : Affine :=
  let low := (unit * unit : Nat) / (a.high.toNat : Int)
  let high := divideUp (unit * unit : Nat) a.low.toNat
  let point (c : Int) := Affine.box c c
  let c := point (2 * unit * unit / (a.low + a.high))
  let miss := (point unit).add (c.mul unit a).neg
  ((c.mul unit ((point unit).add miss)).add ((Affine.box low high).mul unit (miss.square unit))).within unit low high

def Affine.inverse (unit : Nat) (a : Affine) : Option Affine :=
  if 0 < a.low then some (a.positiveInverse unit) else if a.high < 0 then some (a.neg.positiveInverse unit).neg else none

/-- With any `c`, `2·c·y` is `y² + c² - (y - c)²`. Here `y` is known to be in the box, and its square in `a`. -/
def Affine.fromSquare (unit : Nat) (a : Affine) (low high : Int) : Affine :=
  let c := (low + high) / 2
  if c ≤ 0 then .box low high else
  let (point, miss) := (Affine.box c c, (Affine.box (low - c) (high - c)).square unit)
  (((a.add (point.mul unit point)).add miss.neg).mul unit ((point.add point).positiveInverse unit)).within unit low high

/-- One enclosure for a value that is in either. -/
def Affine.join (a b : Affine) : Affine :=
  { b with error := max b.error (a.error + (a.middle - b.middle).natAbs + (a.slope - b.slope).natAbs)
           low := min a.low b.low, high := max a.high b.high }

variable {a b : Affine} {unit : Nat} {t u v : R} {low high : Int}

theorem Affine.box_has (above : (low : R) ≤ unit * v) (below : unit * v ≤ (high : R)) : (box low high).Has unit t v := by
  have := int_le (R := R) (show (low + high) / 2 + (low + high) / 2 ≤ low + high by omega)
  refine ⟨magnitude_le.2 ?_, above, below⟩
  simp only [box]; generalize (low + high) / 2 = middle at *; push_casts at this ⊢; grind only

theorem slope_le (inside : magnitude t ≤ 1) (slope : Int) : magnitude (slope * t) ≤ (slope.natAbs : R) :=
  Semiring.mul_one (slope.natAbs : R) ▸ magnitude_mul_le (Std.le_of_eq (magnitude_int slope)) inside

theorem Affine.within_has (inside : magnitude t ≤ 1) (near : magnitude (unit * v - (a.middle + a.slope * t)) ≤ (a.error : R))
    (above : (low : R) ≤ unit * v) (below : unit * v ≤ (high : R)) : (a.within unit low high).Has unit t v := by
  have sides := magnitude_le.1 near; have := magnitude_le.1 (slope_le inside a.slope)
  have above := max_le_int (b := a.middle - (a.slope.natAbs + a.error)) above (by push_casts; grind only)
  have below := le_min_int (b := a.middle + (a.slope.natAbs + a.error)) below (by push_casts; clear above; grind only)
  simp only [within]; split
  · exact box_has above below
  · exact ⟨near, above, below⟩

theorem Affine.Has.add (first : a.Has unit t u) (second : b.Has unit t v) : (a.add b).Has unit t (u + v) := by
  obtain ⟨near, _, _⟩ := first; obtain ⟨close, _, _⟩ := second
  rw [magnitude_le] at near close
  refine ⟨magnitude_le.2 ?_, ?_, ?_⟩ <;> simp only [Affine.add] <;> push_casts <;> grind only

theorem Affine.Has.neg (has : a.Has unit t v) : a.neg.Has unit t (-v) := by
  obtain ⟨near, _, _⟩ := has
  rw [magnitude_le] at near
  refine ⟨magnitude_le.2 ?_, ?_, ?_⟩ <;> simp only [Affine.neg] <;> push_casts <;> grind only

/-- A function that is linear in each of two variables is greatest at a corner. -/
theorem at_corner (m p q : R) {x y a b c d : R} (first : a ≤ x ∧ x ≤ b) (second : c ≤ y ∧ y ≤ d) :
    ∃ x' y', (x' = a ∨ x' = b) ∧ (y' = c ∨ y' = d) ∧ m * (x * y) - p * x - q * y ≤ m * (x' * y') - p * x' - q * y' := by
  have along (slope : R) {z low high : R} (inside : low ≤ z ∧ z ≤ high) : ∃ z', (z' = low ∨ z' = high) ∧ slope * z ≤ slope * z' :=
    (Std.le_total (a := 0) (b := slope)).elim (⟨_, .inr rfl, scale_le · inside.2⟩)
      (⟨_, .inl rfl, OrderedRing.mul_le_mul_of_nonpos_left inside.1 ·⟩)
  obtain ⟨x', one, best⟩ := along (m * y - p) first
  obtain ⟨y', other, better⟩ := along (m * x' - q) second
  exact ⟨x', y', one, other, by clear along one other; grind only⟩

theorem le_mostProduct {low' high' : Int} (first : (low : R) ≤ u ∧ u ≤ (high : R)) (second : (low' : R) ≤ v ∧ v ≤ (high' : R)) :
    u * v ≤ (mostProduct low high low' high' : R) := by
  obtain ⟨x, y, one, other, best⟩ := at_corner 1 0 0 first second
  refine Std.le_trans (b := x * y) (by clear one other; grind only) ?_
  rcases one with rfl | rfl <;> rcases other with rfl | rfl <;> rw [← Ring.intCast_mul] <;> apply int_le <;>
    unfold mostProduct <;> omega

variable (positive : 0 < unit) (inside : magnitude t ≤ 1)
include positive inside

theorem Affine.Has.mul (first : a.Has unit t u) (second : b.Has unit t v) : (a.mul unit b).Has unit t (u * v) := by
  have product : (unit : R) * (unit * (u * v)) = unit * u * (unit * v) := by grind only
  refine within_has inside ?_ ?_ (le_divideUp positive ?_)
  · have line (a : Affine) : magnitude (a.middle + a.slope * t) ≤ (a.middle.natAbs : R) + a.slope.natAbs := by
      have := magnitude_le.1 (slope_le inside a.slope); have := magnitude_le.1 (Std.le_of_eq (magnitude_int (R := R) a.middle))
      rw [magnitude_le]; grind only
    have one := magnitude_le.1 (magnitude_mul_le (line a) second.near)
    have two := magnitude_le.1 (magnitude_mul_le (line b) first.near)
    have three := magnitude_le.1 (magnitude_mul_le first.near second.near)
    have four := magnitude_le.1 (slope_le (t := t * t) (Semiring.mul_one (1 : R) ▸ magnitude_mul_le inside inside) (a.slope * b.slope))
    have middle := quotient_near (R := R) (a.middle * b.middle) positive
    have slope := quotient_near (R := R) (a.middle * b.slope + b.middle * a.slope) positive
    have tilt := magnitude_le.1 (magnitude_mul_le (a := ((a.middle * b.slope + b.middle * a.slope : Int) : R) -
      unit * (((a.middle * b.slope + b.middle * a.slope) / unit : Int) : R)) (r := unit)
      (by clear line one two three four middle product; rw [magnitude_le]; grind only) inside)
    dsimp only
    generalize sum : (a.middle.natAbs + a.slope.natAbs + a.error) * b.error + _ + _ = lost
    have sum := congrArg (Int.cast (R := R)) sum
    have rest := (quotient_near (R := R) lost positive).2
    rw [← scale_le_iff (nat_pos positive), ← magnitude_scale (nat_nonneg _), magnitude_le]
    generalize a.middle * b.middle / unit = m, (a.middle * b.slope + b.middle * a.slope) / unit = s, lost / unit = e,
      (a.slope * b.slope).natAbs = bend at *
    push_casts at sum four middle tilt ⊢
    rw [show ((3 : Int) : R) = 3 from Ring.intCast_ofNat 3]; rw [← sum] at rest
    clear line slope product first second inside sum ‹_ = lost›; constructor <;> grind only
  · split <;> refine quotient_le positive ?_ <;> rw [product]
    · rename_i signs
      have := Ring.intCast_zero (α := R) ▸ int_le (R := R) signs.1
      rw [Ring.intCast_mul]
      exact Std.le_trans (OrderedRing.mul_le_mul_of_nonneg_right first.above (Ring.intCast_zero (α := R) ▸ int_le signs.2))
        (scale_le (Std.le_trans this first.above) second.above)
    · have := le_mostProduct ⟨first.neg.above, first.neg.below⟩ ⟨second.above, second.below⟩
      simp only [Affine.neg] at this; push_casts; grind only
  · rw [product]; split
    · rename_i signs
      have := Std.le_trans (Ring.intCast_zero (α := R) ▸ int_le (R := R) signs.1) first.above
      rw [Ring.intCast_mul]
      exact Std.le_trans (OrderedRing.mul_le_mul_of_nonneg_right first.below
        (Std.le_trans (Ring.intCast_zero (α := R) ▸ int_le signs.2) second.above)) (scale_le (Std.le_trans this first.below) second.below)
    · exact le_mostProduct ⟨first.above, first.below⟩ ⟨second.above, second.below⟩

theorem Affine.Has.square (has : a.Has unit t v) : (a.square unit).Has unit t (v * v) :=
  have product := has.mul positive inside has
  ⟨product.near, max_le_int (Ring.intCast_zero (α := R) ▸ OrderedRing.mul_nonneg (nat_nonneg _) (square_nonneg v)) product.above,
    product.below⟩

omit inside in
theorem Affine.point_has (c : Int) : (box c c).Has unit t ((c : R) / unit) := by
  have : (unit : R) * (c / unit) = c := by
    rw [CommSemiring.mul_comm, Field.div_mul_cancel (Preorder.ne_of_gt (nat_pos positive))]
  exact box_has (Std.le_of_eq this.symm) (Std.le_of_eq this)

omit inside in
theorem Affine.Has.pos (has : a.Has unit t u) (sign : 0 < a.low) : 0 < u := by
  have := int_lt (R := R) sign; have := has.above
  rw [← Field.IsOrdered.mul_lt_mul_iff_of_pos_left (nat_pos positive)]; push_casts at *; grind only

theorem Affine.Has.positiveInverse (has : a.Has unit t u) (sign : 0 < a.low) (inverse : u * v = 1) :
    (a.positiveInverse unit).Has unit t v := by
  have large := has.pos positive sign
  have nonneg : 0 ≤ (unit : R) * v := OrderedRing.mul_nonneg (nat_nonneg _) ((scale_le_iff large).1 (by grind only))
  have ordered : a.low ≤ a.high := OrderedRing.le_of_intCast_le_intCast (R := R) _ _ (Std.le_trans has.above has.below)
  have cast {n : Int} (sign : 0 < n) : (n.toNat : R) = n := by rw [← Ring.intCast_natCast, Int.toNat_of_nonneg (by omega)]
  have product : (unit : R) * v * (unit * u) = unit * unit := by grind only
  have above := quotient_le (x := unit * v) (a := (unit * unit : Nat)) (b := a.high.toNat) (by omega) (by
    rw [cast (by omega), CommSemiring.mul_comm (a.high : R)]; push_casts; exact product ▸ scale_le nonneg has.below)
  have below := le_divideUp (x := unit * v) (a := (unit * unit : Nat)) (b := a.low.toNat) (by omega) (by
    rw [cast sign, CommSemiring.mul_comm (a.low : R)]; push_casts; exact product ▸ scale_le nonneg has.above)
  have one : (box unit unit).Has unit t 1 := box_has (by push_casts; grind only) (by push_casts; grind only)
  have c := point_has (t := t) positive (2 * unit * unit / (a.low + a.high))
  have miss := one.add (c.mul positive inside has).neg
  have sum := (c.mul positive inside (one.add miss)).add ((box_has above below).mul positive inside (miss.square positive inside))
  generalize (((2 * unit * unit / (a.low + a.high) : Int) : R) / unit) = c' at sum
  rw [show c' * (1 + (1 + -(c' * u))) + v * ((1 + -(c' * u)) * (1 + -(c' * u))) = v by
    clear sum miss c one above below product cast; grind only] at sum
  exact within_has inside sum.near above below

theorem Affine.Has.inverse (has : a.Has unit t u) (inverse : u ≠ 0 → u * v = 1) (found : a.inverse unit = some b) :
    b.Has unit t v := by
  unfold Affine.inverse at found
  split at found
  · exact Option.some.inj found ▸ has.positiveInverse positive inside ‹_› (inverse (Preorder.ne_of_gt (has.pos positive ‹_›)))
  obtain ⟨sign, found⟩ := Option.ite_none_right_eq_some.1 found
  have sign : 0 < a.neg.low := Int.neg_pos_of_neg sign
  have := has.neg.pos positive sign
  exact Option.some.inj found ▸ AddCommGroup.neg_neg v ▸
    (has.neg.positiveInverse (v := -v) positive inside sign (by grind only)).neg

theorem Affine.Has.fromSquare (has : a.Has unit t (v * v)) (above : (low : R) ≤ unit * v) (below : unit * v ≤ (high : R)) :
    (a.fromSquare unit low high).Has unit t v := by
  unfold Affine.fromSquare; dsimp only
  generalize (low + high) / 2 = c
  split
  · exact box_has above below
  have point := point_has (t := t) positive c
  have cancel : (unit : R) * (c / unit) = c := Std.le_antisymm point.below point.above
  generalize (c : R) / unit = c' at point cancel
  have miss : (box (low - c) (high - c)).Has unit t (v - c') := box_has (by push_casts; grind only) (by push_casts; grind only)
  have sign : 0 < ((box c c).add (box c c)).low := by simp only [Affine.add, box]; omega
  have inverse := Field.mul_inv_cancel (Preorder.ne_of_gt ((point.add point).pos positive sign))
  have product := ((has.add (point.mul positive inside point)).add (miss.square positive inside).neg).mul positive inside
    ((point.add point).positiveInverse positive inside sign inverse)
  generalize (c' + c')⁻¹ = half at product inverse
  rw [show (v * v + c' * c' + -((v - c') * (v - c'))) * half = v by clear product miss sign cancel; grind only] at product
  exact within_has inside product.near above below

omit positive in
theorem Affine.Has.join_left (has : a.Has unit t v) (b : Affine) : (a.join b).Has unit t v := by
  refine ⟨Std.le_trans ?_ (int_le (Int.le_max_right _ _)), Std.le_trans (int_le (Int.min_le_left _ _)) has.above,
    Std.le_trans has.below (int_le (Int.le_max_left _ _))⟩
  have near := magnitude_le.1 has.near; have tilt := magnitude_le.1 (slope_le inside (a.slope - b.slope))
  have apart := magnitude_le.1 (Std.le_of_eq (magnitude_int (R := R) (a.middle - b.middle)))
  simp only [join]; push_casts at tilt apart ⊢; rw [magnitude_le]; grind only

omit positive inside in
theorem Affine.Has.join_right (has : b.Has unit t v) (a : Affine) : (a.join b).Has unit t v :=
  ⟨Std.le_trans has.near (int_le (Int.le_max_left _ _)), Std.le_trans (int_le (Int.min_le_right _ _)) has.above,
    Std.le_trans has.below (int_le (Int.le_max_right _ _))⟩

end Netproof
