import Netproof.Curves.Affine
import Netproof.Curves.Shape
import Netproof.Statement.Formulas
/-! Every value that a formula gives is in its affine enclosure, and it gives one at every rational. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

def places : Nat := 10 ^ 60

/-- The square root, rounded down. It has no recursion that the kernel would be stuck on. -/
def newtonRoot (n : Nat) : Nat :=
  (12).repeat (fun guess => let next := (guess + n / guess) / 2; if Nat.ble guess next then guess else next) (2 ^ (n.log2 / 2 + 1))

def Affine.root (unit : Nat) (a : Affine) : Option Affine :=
  let least := newtonRoot (a.low.toNat * (places * places) / unit)
  let below := newtonRoot (a.high.toNat * (places * places) / unit)
  let most := if a.high * (places * places : Nat) ≤ (unit * (below * below) : Nat) then below else below + 1
  if (unit * (least * least) : Nat) ≤ a.low * (places * places : Nat) ∧ 0 ≤ a.low ∧
      a.high * (places * places : Nat) ≤ (unit * (most * most) : Nat) then
    let doubt := divideUp (2 * unit + a.high) places
    some ((a.add (.box (-doubt) doubt)).fromSquare unit ((unit * least : Nat) / (places : Int)) (divideUp (unit * most : Nat) places))
  else none

def Formula.enclose (unit : Nat) : Formula → Affine → Option Affine
  | z, a => some a
  | within centre radius, _ => some (.number unit centre radius)
  | add f g, a => (f.enclose unit a).bind fun u => (g.enclose unit a).map u.add
  | mul f g, a => (f.enclose unit a).bind fun u => (g.enclose unit a).map (u.mul unit)
  | square, a => some (a.square unit)
  | inverse, a => a.inverse unit
  | root, a => a.root unit
  | of outer inner, a => (inner.enclose unit a).bind (outer.enclose unit)
  | cases edge upTo beyond, a =>
    let cut := Affine.number unit edge 0
    if a.high ≤ cut.low then upTo.enclose unit a
    else if cut.high < a.low then beyond.enclose unit a
    else (upTo.enclose unit { a with high := min a.high cut.high }).bind fun u =>
      (beyond.enclose unit { a with low := max a.low cut.low }).map fun v =>
        if a.high + a.low ≤ 2 * cut.low then v.join u else u.join v

variable {a b : Affine} {unit : Nat} {t x y : R}

theorem Affine.number_has {centre radius : Rat} (near : magnitude (y - ofRat centre) ≤ ofRat radius.abs) :
    (number unit centre radius).Has unit t y := by
  rw [magnitude_le] at near
  unfold number; split
  · subst radius
    rw [show (0 : Rat).abs = 0 from rfl, ofRat_ofNat] at near
    have same : (centre.den : R) * (unit * y) = ((unit * centre.num : Int) : R) := by
      push_casts; rw [← den_mul_ofRat, show y = ofRat centre by grind only, CommSemiring.mul_left_comm]
    exact box_has (quotient_le centre.den_pos (Std.le_of_eq same.symm)) (le_divideUp centre.den_pos (Std.le_of_eq same))
  · refine box_has (Std.le_trans (floor_le _) ?_) (Std.le_trans ?_ (le_ceil _)) <;>
      simp only [ofRat_mul, ofRat_ofNatural, ofRat_add, ofRat_sub] <;> exact scale_le (nat_nonneg _) (by grind only)

theorem Affine.Has.root (positive : 0 < unit) (inside : magnitude t ≤ 1) (has : a.Has unit t x) (gives : Formula.root.Gives x y)
    (found : a.root unit = some b) : b.Has unit t y := by
  unfold Affine.root at found; dsimp only at found
  generalize newtonRoot (a.low.toNat * _ / unit) = least, (if a.high * _ ≤ _ then newtonRoot _ else _) = most at found
  obtain ⟨⟨lower, sign, upper⟩, found⟩ := Option.ite_none_right_eq_some.1 found
  obtain ⟨near, sides⟩ := gives ((scale_le_iff (nat_pos positive)).1
    (by rw [Semiring.mul_zero, ← Ring.intCast_zero]; exact Std.le_trans (int_le sign) has.above))
  have many : 0 < places := by decide
  have scaled (n : Nat) : (places : R) * ofRat (mkRat n (10 ^ 60)) = n := (ofRat_mkRat n (by decide)).trans (Ring.intCast_natCast n)
  rw [show (ofRat (10 ^ 60) : R) = places from (congrArg ofRat (by decide +kernel)).trans (ofRat_ofNatural places)] at near
  have lower := int_le (R := R) lower; have upper := int_le (R := R) upper
  have area := OrderedRing.mul_pos (nat_pos (R := R) many) (nat_pos many)
  have factor := OrderedRing.mul_pos area (nat_pos positive)
  have above := scale_le (Preorder.le_of_lt area) has.above; have below := scale_le (Preorder.le_of_lt area) has.below
  push_casts at lower upper
  rw [← scaled least] at lower; rw [← scaled most] at upper
  have first := (sides least).1; have second := (sides most).2
  have one := scaled least; have other := scaled most
  clear sides scaled gives
  generalize (ofRat (mkRat least (10 ^ 60)) : R) = r, (ofRat (mkRat most (10 ^ 60)) : R) = s, places = p at *
  have first := scale_le (OrderedRing.mul_nonneg (nat_nonneg p) (nat_nonneg unit))
    (first ((scale_le_iff factor).1 (by clear first second one other found; grind only)))
  have second := scale_le (OrderedRing.mul_nonneg (nat_nonneg p) (nat_nonneg unit))
    (second ((scale_le_iff factor).1 (by clear first second one other found; grind only)))
  have doubt := magnitude_le.1 (le_divideUp (x := magnitude (unit * (y * y - x))) (a := 2 * unit + a.high) many (by
    have := scale_le (nat_nonneg unit) near; have := has.below
    rw [magnitude_scale (nat_nonneg _)]; push_casts; rw [show ((2 : Int) : R) = 2 from Ring.intCast_ofNat 2]
    clear first second one other found above below lower upper; grind only))
  have square := has.add (box_has (t := t) (low := -divideUp (2 * unit + a.high) p)
    (by rw [Ring.intCast_neg]; exact OrderedAdd.neg_le_iff.1 doubt.2) doubt.1)
  rw [show x + (y * y - x) = y * y by clear first second one other found above below lower upper square doubt; grind only] at square
  refine Option.some.inj found ▸ square.fromSquare positive inside (quotient_le many ?_) (le_divideUp many ?_) <;>
    push_casts <;> clear found above below lower upper square doubt
  · rw [← one]; clear one other; grind only
  · rw [← other]; clear one other; grind only

theorem Formula.enclose_sound (positive : 0 < unit) (inside : magnitude t ≤ 1) {f : Formula} (has : a.Has unit t x)
    (gives : f.Gives x y) (found : f.enclose unit a = some b) : b.Has unit t y := by
  induction f generalizing a b x y with
  | z => exact Option.some.inj found ▸ (gives : y = x) ▸ has
  | within => exact Option.some.inj found ▸ Affine.number_has gives
  | square => exact Option.some.inj found ▸ (gives : y = x * x) ▸ has.square positive inside
  | inverse => exact has.inverse positive inside gives found
  | root => exact has.root positive inside gives found
  | add _ _ first second | mul _ _ first second =>
    obtain ⟨u, v, left, right, rfl⟩ := gives
    simp only [enclose, Option.bind_eq_some_iff, Option.map_eq_some_iff] at found
    obtain ⟨_, one, _, other, rfl⟩ := found
    first | exact (first has left one).add (second has right other)
          | exact (first has left one).mul positive inside (second has right other)
  | of _ _ outer inner =>
    obtain ⟨u, first, second⟩ := gives
    obtain ⟨_, one, other⟩ := Option.bind_eq_some_iff.1 found
    exact outer (inner has first one) second other
  | cases edge _ _ upTo beyond =>
    obtain ⟨-, low, high⟩ := Affine.number_has (unit := unit) (t := t) (y := ofRat edge) (centre := edge) (radius := 0)
      (by rw [AddCommGroup.sub_self, magnitude_zero]; exact nonneg_ofRat Rat.abs_nonneg)
    simp only [enclose] at found
    generalize Affine.number unit edge 0 = cut at *
    split at found
    · exact upTo has (gives.1 ((scale_le_iff (nat_pos positive)).1
        (Std.le_trans has.below (Std.le_trans (int_le ‹_›) low)))) found
    split at found
    · refine beyond has (gives.2 ((Field.IsOrdered.mul_lt_mul_iff_of_pos_left (nat_pos positive)).1 ?_)) found
      have := int_lt (R := R) ‹cut.high < a.low›; have := has.above; clear upTo beyond found gives; grind only
    simp only [Option.bind_eq_some_iff, Option.map_eq_some_iff] at found
    obtain ⟨u, one, v, other, rfl⟩ := found
    by_cases side : x ≤ ofRat edge
    · have := upTo (a := { a with high := min a.high cut.high })
        ⟨has.near, has.above, le_min_int has.below (Std.le_trans (scale_le (nat_nonneg _) side) high)⟩ (gives.1 side) one
      split; exact this.join_right _; exact this.join_left inside _
    · have side := Std.not_le.1 side
      have := beyond (a := { a with low := max a.low cut.low }) ⟨has.near, max_le_int has.above
        (Std.le_trans low (scale_le (nat_nonneg _) (Preorder.le_of_lt side))), has.below⟩ (gives.2 side) other
      split; exact this.join_left inside _; exact this.join_right _

end Netproof
