import Netproof.Curves.Shape
/-! Shapes for values on the grid. -/
namespace Netproof
open Lean.Grind Std Classical
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]
variable {z h : R}

/-- The same shape for values that are multiplied by `grid`. -/
def Shape.scaled (grid : Rat) : Shape → Shape
  | .curve c => .curve { c with
      base := grid * c.base, hinges := c.hinges.map fun hinge => (grid * hinge.1, hinge.2),
      absolute := grid * c.absolute, reach := c.reach.map (grid * ·) }
  | shape => shape

theorem ramp_scale {c : R} (positive : 0 < c) (a : R) : ramp (c * a) = c * ramp a := by
  have sign := scale_le_iff (a := a) (b := 0) positive
  rw [Semiring.mul_zero] at sign
  simp only [ramp, sign]; split <;> simp only [Semiring.mul_zero]

theorem Shape.allows_of_scaled {grid : Rat} (positive : (0 : R) < ofRat grid) {shape : Shape}
    (allowed : (shape.scaled grid).Allows (ofRat grid * z)) : shape.Allows z := by
  cases shape <;> try trivial
  intro reach member
  have := allowed _ (Option.mem_map_of_mem _ member)
  rwa [magnitude_scale (Preorder.le_of_lt positive), ofRat_mul, scale_le_iff positive] at this

theorem Shape.Relates.scaled {grid : Rat} (positive : (0 : R) < ofRat grid) {shape : Shape}
    (related : shape.Relates z h) : (shape.scaled grid).Relates (ofRat grid * z) (ofRat grid * h) := by
  cases shape with
  | identity => exact congrArg _ related
  | relu => exact (congrArg _ related).trans (ramp_scale positive z).symm
  | curve c =>
    have nonneg := Preorder.le_of_lt positive
    have bent : bends (c.hinges.map fun hinge => (grid * hinge.1, hinge.2)) (ofRat grid * z) =
        ofRat grid * bends c.hinges z := by
      rw [bends, bends, total_map, ← total_scale]; congr 1; funext hinge
      rw [ofRat_mul, show ofRat grid * z - ofRat grid * ofRat hinge.1 = ofRat grid * (z - ofRat hinge.1) by
        grind only, ramp_scale positive]
      grind only
    have sides := magnitude_le.1 related
    have := scale_le nonneg sides.1; have := scale_le nonneg sides.2
    simp only [Shape.scaled, Relates, Polyline.value, bent, ofRat_mul, magnitude_scale nonneg] at *
    rw [magnitude_le]; clear related sides bent; grind only

end Netproof
