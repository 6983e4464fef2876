import Netproof.Curves.Shape
import Netproof.Rounding.Values
/-! The shape of each activation, and the proof that exact evaluation stays within it. -/
namespace Netproof
open Lean.Grind Std Classical
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- Allow for rounding the result of a curve that is no steeper than `gain`. -/
def Polyline.rounded (c : Polyline) (gain : Rat) (roundings : Rat := 1) : Polyline :=
  { c with relative := roundings * gain / 16777216, absolute := pow2 (-126) / 16777216,
           reach := some (pow2 127 / (gain + 1)) }

def standardDeviation (variance epsilon : Word) : Float32 := (float variance + float epsilon).sqrt

/-- Close to `1 / sqrt square`. `Activation.usable` confirms that it is. -/
def inverseRoot (square : Rat) : Rat :=
  Nat.sqrt (square.den * square.num.toNat * 2 ^ 200) / (square.num * 2 ^ 100)

def standardCurve (f : Format) (rounding : Bool) (variance epsilon : Word) : Polyline :=
  if rounding then
    let slope := 1 / toRat (standardDeviation variance epsilon)
    Polyline.rounded { slope } slope.abs 2
  else
    let slope := inverseRoot (f.value variance + f.value epsilon)
    { slope, relative := slope / 2 ^ 90 }

def Activation.shape (f : Format) (rounding : Bool) : Activation → Shape
  | .identity => .identity
  | .relu => .relu
  | .leakyRelu slope =>
    let c : Polyline := { slope := f.value slope, hinges := [(0, 1 - f.value slope)] }
    .curve (if rounding then c.rounded c.slope.abs else c)
  | .abs => .curve { slope := -1, hinges := [(0, 2)] }
  | .clip low high =>
    let cap := high.toList.map fun b => (f.value b, -1)
    .curve (low.elim { slope := 1, hinges := cap }
      fun a => { base := f.value a, slope := 0, hinges := (f.value a, 1) :: cap })
  | .divide divisor =>
    let c : Polyline := { slope := 1 / f.value divisor }
    .curve (if rounding then c.rounded c.slope.abs else c)
  | .standardise variance epsilon => .curve (standardCurve f rounding variance epsilon)

/-- The conditions under which the shape is right in exact arithmetic. -/
def Activation.usable (f : Format) (rounding : Bool) : Activation → Bool
  | .clip (some a) (some b) => f.value a ≤ f.value b
  | .standardise variance epsilon =>
    let c := standardCurve f rounding variance epsilon
    let square := f.value variance + f.value epsilon
    let least := c.slope - c.relative.abs
    let most := c.slope + c.relative.abs
    let (low, high) := (square * (1 - 1 / 2 ^ 96), square * (1 + 1 / 2 ^ 96))
    let root := 1 / inverseRoot square
    0 ≤ most ∧ least * least * high ≤ 1 ∧ 1 ≤ most * most * low ∧
      0 < root ∧ low ≤ root * root ∧ root * root ≤ high
  | _ => true

/-- The further conditions in binary32. -/
def Activation.finite : Activation → Bool
  | .leakyRelu slope => finiteWord slope
  | .clip low high => low.all finiteWord && high.all finiteWord
  | .divide divisor => finiteWord divisor && toRat (float divisor) ≠ 0
  | .standardise variance epsilon =>
    (standardDeviation variance epsilon).isFinite && toRat (standardDeviation variance epsilon) ≠ 0
  | _ => true

variable {z h : R}

theorem relates_of_close {c : Polyline} (absolute : 0 ≤ c.absolute)
    (close : magnitude (h - c.value z) ≤ ofRat c.relative.abs * magnitude z) :
    (Shape.curve c).Relates z h := by
  have := (ofRat_le (R := R)).2 absolute
  rw [ofRat_ofNat] at this
  simp only [Shape.Relates]; grind only

theorem relates_of_eq {c : Polyline} (absolute : 0 ≤ c.absolute) (exact : h = c.value z) :
    (Shape.curve c).Relates z h := by
  have := OrderedRing.mul_nonneg (magnitude_nonneg (ofRat c.relative : R)) (magnitude_nonneg z)
  exact relates_of_close absolute (by rw [ofRat_abs, magnitude_le]; grind only)

theorem underflow_nonneg : 0 ≤ pow2 (-126) / 16777216 := by decide +kernel

theorem relates_of_eq_rounded {c : Polyline} (rounding : Bool) (gain) (absolute : 0 ≤ c.absolute)
    (exact : h = c.value z) : (Shape.curve (if rounding then c.rounded gain else c)).Relates z h := by
  cases rounding
  · exact relates_of_eq absolute exact
  · exact relates_of_eq underflow_nonneg exact

theorem Activation.exact_relates {f rounding} {a : Activation} (usable : a.usable f rounding) (sqrt : R → R)
    (roots : a.Roots f sqrt) (z : R) :
    (a.shape f rounding).Relates z (a.exact f sqrt z) := by
  cases a with
  | identity => rfl
  | relu => rfl
  | leakyRelu slope =>
    refine relates_of_eq_rounded _ _ Rat.le_refl ?_
    simp only [exact, Polyline.value, bends, total, ramp]; push_ofRat; clear roots; grind only
  | abs =>
    refine relates_of_eq Rat.le_refl ?_
    simp only [exact, Polyline.value, bends, total, ramp]; push_ofRat; clear roots; grind only
  | clip low high =>
    clear roots
    cases low <;> cases high <;> refine relates_of_eq Rat.le_refl ?_ <;>
      simp only [exact, Option.elim, Option.toList, List.map, Polyline.value, bends, total, ramp] <;>
      push_ofRat
    iterate 3 grind only
    have := (ofRat_le (R := R)).2 (decide_eq_true_iff.1 usable)
    clear usable; grind only
  | divide divisor =>
    refine relates_of_eq_rounded _ _ Rat.le_refl ?_
    simp only [exact, Polyline.value, bends, total]; push_ofRat
    simp only [Field.div_eq_mul_inv]; clear roots; grind only
  | standardise variance epsilon =>
    obtain ⟨positive, above, below⟩ := roots _ _ rfl
    obtain ⟨nonneg, least, most, -⟩ := decide_eq_true_iff.1 usable
    have plain : let c := standardCurve f rounding variance epsilon
        0 ≤ c.absolute ∧ c.base = 0 ∧ c.hinges = [] := by
      cases rounding
      · exact ⟨Rat.le_refl, rfl, rfl⟩
      · exact ⟨underflow_nonneg, rfl, rfl⟩
    refine relates_of_close plain.1 ?_
    simp only [exact, Polyline.value, plain.2.1, plain.2.2, bends, total, ofRat_ofNat]
    clear roots usable plain
    generalize standardCurve f rounding variance epsilon = c, f.value variance + f.value epsilon = square at *
    generalize square * (1 - 1 / 2 ^ 96) = low, square * (1 + 1 / 2 ^ 96) = high at *
    rw [← ofRat_le (R := R)] at nonneg least most
    generalize c.relative.abs = error at *
    push_ofRat at nonneg least most
    generalize sqrt (ofRat square) = r at *
    have least := Std.le_trans (scale_le (square_nonneg _) below) least
    have most := Std.le_trans most (scale_le (square_nonneg _) above)
    clear above below
    have upper : 1 ≤ (ofRat c.slope + ofRat error) * r :=
      le_of_square_le (OrderedRing.mul_nonneg nonneg (Preorder.le_of_lt positive)) (by grind only)
    have lower : (ofRat c.slope - ofRat error) * r ≤ 1 :=
      le_of_square_le OrderedRing.zero_le_one (by grind only)
    have close : magnitude (r⁻¹ - ofRat c.slope) ≤ ofRat error := by
      rw [← scale_le_iff positive, ← magnitude_scale (Preorder.le_of_lt positive),
        show r * (r⁻¹ - ofRat c.slope) = 1 - r * ofRat c.slope by
          have := Field.mul_inv_cancel (Preorder.ne_of_gt positive); grind only, magnitude_le]
      clear least most; grind only
    rw [show z / r - (0 + ofRat c.slope * z + 0) = (r⁻¹ - ofRat c.slope) * z by
      rw [Field.div_eq_mul_inv]; clear least most upper lower close; grind only, magnitude_mul]
    exact OrderedRing.mul_le_mul_of_nonneg_right close (magnitude_nonneg z)

/-- The hypothesis on the square root can be met in `Rat`. -/
theorem Activation.exists_roots {f rounding} {a : Activation} (usable : a.usable f rounding) :
    a.Roots f fun square : Rat => 1 / inverseRoot square := by
  rintro variance epsilon rfl
  simp only [ofRat_self]
  exact (decide_eq_true_iff.1 usable).2.2.2

end Netproof
