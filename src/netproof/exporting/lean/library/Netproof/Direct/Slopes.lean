import Netproof.Curves.Forms
/-! The rule's own multipliers, as `docs/certificates.md` lists them. Any would be sound. -/
namespace Netproof

inductive Hint
  | chord
  /-- Across a kink, the line below follows the left piece, or the right one. -/
  | left
  | right
  /-- The rule stops here and uses the interval. -/
  | stop
  /-- Between two marks, the side that the curve bulges to takes the tangent. Without a list, the marks
  are the multiples of `spacing`, and four of those are a period. -/
  | smooth (marks : List Int) (spacing : Int)

/-- In units of `2^-48`, for the line below the curve and the one above. -/
structure Slopes where
  (below above : Int)

def wholeSlope : Int := 281474976710656

def Polyline.slopeAfter (c : Polyline) (z : Int) : Int :=
  (c.hinges.foldl (fun slope (kink, bend) => if kink ≤ z then slope + bend else slope) c.slope * wholeSlope).floor

/-- Twice the height of the corner at `z`. -/
def heightAt (corners : List Corner) (z : Int) : Int := (corners.find? (·.zLow == z)).elim 0 fun c => c.hLow + c.hHigh

def chordOf (corners : List Corner) (lower upper : Int) : Int :=
  (heightAt corners upper - heightAt corners lower) * wholeSlope / (2 * (upper - lower))

def Stairs.slopes (s : Stairs) (lower upper : Rat) : Slopes :=
  let (first, last) := (s.firstOn lower, s.lastOn upper)
  let (start, stop, middle) := (s.tieAbove first, s.tieAbove (last - 1), (lower + upper) / 2)
  let over (run : Rat) := min (s.height (last - first) / run * wholeSlope).floor wholeSlope
  if last - first ≤ 1 then ⟨0, 0⟩
  else if s.shift = 1 then ⟨wholeSlope, wholeSlope⟩
  else ⟨if start < middle then over (upper - start) else 0, if middle < stop then over (stop - lower) else 0⟩

def Atlas.slopes (a : Atlas) (marks : List Int) (spacing lower upper : Int) (corners : List Corner) : Slopes :=
  let chord := chordOf corners lower upper
  let middle := (lower + upper) / 2
  if 0 < spacing ∧ 4 * spacing < upper - lower then ⟨0, 0⟩
  else if marks.any (fun mark => lower < mark ∧ mark < upper) ∨ lower / spacing ≠ (upper - 1) / spacing then ⟨chord, chord⟩
  else
    let reach := (upper - lower) / 1048576
    match a.formula.piece a.unit (middle - reach) (middle + reach) with
    | none => ⟨chord, chord⟩
    | some ⟨p, _⟩ =>
      let tangent := p.line.slope * wholeSlope / p.radius
      if 4 * p.line.middle < heightAt corners lower + heightAt corners upper then ⟨tangent, chord⟩ else ⟨chord, tangent⟩

def ownSlopes (outline : Outline) (hint : Hint) (lower upper : Int) (corners : List Corner) : Slopes :=
  let both (slope : Int) : Slopes := ⟨slope, slope⟩
  match hint, outline with
  | .stop, _ => both 0
  | _, .shape .identity => both wholeSlope
  | _, .shape .relu =>
    if upper ≤ 0 then both 0 else if 0 ≤ lower then both wholeSlope
    else ⟨if hint matches .right then wholeSlope else 0, upper * wholeSlope / (upper - lower)⟩
  | _, .shape (.curve c) =>
    if c.slopeAfter lower = c.slopeAfter (upper - 1) ∧ corners.length ≤ 3 then both (c.slopeAfter lower)
    else
      let chord := chordOf corners lower upper
      ⟨if hint matches .chord then chord else c.slopeAfter (if hint matches .left then lower else upper), chord⟩
  | _, .stairs s => s.slopes lower upper
  | .smooth marks spacing, .formula a => a.slopes marks spacing lower upper corners
  | _, .formula _ => both (chordOf corners lower upper)

/-- The multiplier of a variable is `slope·g + offset`. A slope counts in units of `2^-24`. -/
structure Choice where
  index : Nat
  slope : Option Int
  offset : Rat

/-- The rule here bounds from above, so a positive `g` takes the line above. `unit` is what 1 is
in `g`, and the result counts in the variable's own `scale`. -/
def multiplier (own : Slopes) (scale unit : Nat) (choice : Option Choice) (g : Int) : Int :=
  let ownPart : Unit → Int := fun _ =>
    let slope := if 0 ≤ g then own.above else own.below
    if slope = wholeSlope then g else if slope = 0 then 0 else (g * slope) >>> 48
  match choice with
  | none => ownPart () / scale
  | some c =>
    (c.slope.elim (ownPart ()) (fun slope => (g * slope) >>> 24) - c.offset.num * unit / c.offset.den) / scale

end Netproof
