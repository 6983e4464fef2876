import Netproof.Statement.Formulas
/-! Every activation by name: its exact value, and how far a binary32 runtime may be from that. -/
namespace Netproof
open Lean.Grind

inductive Operation
  /-- `base + slope·z + sum of bend·max(z - kink, 0)`. A hinge is (kink, bend). -/
  | polyline (base slope : Rat) (hinges : List (Rat × Rat))
  | formula (f : Formula)
  | step
  | floor
  /-- The nearest multiple of `step` between two ends, with ties to even. -/
  | quantise (step : Rat) (least greatest : Int)
  deriving DecidableEq

def Operation.Gives {R : Type} [Field R] [LE R] [LT R] (z h : R) : Operation → Prop
  | polyline base slope hinges =>
    h = ofRat base + ofRat slope * z + total (fun hinge => ofRat hinge.2 * ramp (z - ofRat hinge.1)) hinges
  | formula f => f.Gives z h
  | step => z ≤ 0 ∧ h = 0 ∨ 0 < z ∧ h = 1
  | floor => ∃ n : Int, h = ofRat n ∧ h ≤ z ∧ z < h + 1
  | quantise size least greatest => ∃ code : Int, least ≤ code ∧ code ≤ greatest ∧ h = ofRat code * ofRat size ∧
    let within (gap : R) := gap ≤ ofRat size / 2 ∧ (code % 2 = 1 → gap < ofRat size / 2)
    (least < code → within (h - z)) ∧ (code < greatest → within (z - h))

/-- The error is a share of `absolute + byValue·|h| + byArgument·|z|`: that of so many `roundings`, and
the graph's function error if it `isApproximated`. `docs/functions.md` gives the reasons. -/
structure Curve where
  operation : Operation
  (roundings : Nat := 0) (isApproximated : Bool := false)
  (absolute : Rat := 0) (byValue : Rat := 1) (byArgument : Rat := 0)
  /-- A further share of `|z|`, and a further error of the sum. -/
  (swap blur : Rat := 0)
  /-- Beyond this size of the sum's mass, a step of the computation may overflow. -/
  reach : Rat := 2 ^ 126
  /-- From this argument on, a runtime's value is not negative if the exact one is not. -/
  keepsSignFrom : Option Rat := none
  deriving DecidableEq

def Curve.identity : Curve := { operation := .polyline 0 1 [] }

open Formula in
def Curve.named (name : String) (parameters : List Rat) : Option Curve :=
  let always : Option Rat := some (-2 ^ 128)
  let rounded (f) (roundings) (sign := some 0) : Curve := { operation := .formula f, roundings, keepsSignFrom := sign }
  let relative (f) (roundings := 0) (sign := some 0) : Curve := { rounded f roundings sign with isApproximated := true }
  let bounded (f) : Curve := { relative f 0 none with absolute := 1, byValue := 0 }
  let mixed (f roundings sign) (absolute : Rat := 1) : Curve := { relative f roundings sign with absolute }
  let gated (f roundings) (reach : Rat := 2 ^ 99) : Curve := { relative f roundings with byValue := 0, byArgument := 1, reach }
  -- onnxruntime replaces a constant of GELU that is near the standard one.
  let swap (ratio : Rat) := if (ratio - 1).abs ≤ 1 / 2 ^ 15 then (ratio - 1).abs / 4 else 0
  let hard (slope offset) : Curve := { gated (z * (clamp 0 1).of (number slope * z + number offset)) 4 with isApproximated := false }
  match name, parameters with
  | "identity", [] | "factor", [] | "bridge", [] => some identity
  | "relu", [] => some { operation := .polyline 0 0 [(0, 1)] }
  | "abs", [] => some { operation := .polyline 0 (-1) [(0, 2)] }
  | "leaky_relu", [slope] => some { operation := .polyline 0 slope [(0, 1 - slope)], roundings := 1 }
  | "clip", [low, high] => some { operation := .polyline low 0 [(low, 1), (high, -1)] }
  | "at_least", [low] => some { operation := .polyline low 0 [(low, 1)] }
  | "at_most", [high] => some { operation := .polyline 0 1 [(high, -1)] }
  | "divide", [divisor] => some { operation := .polyline 0 (1 / divisor) [], roundings := 1 }
  | "noise", [] => some { operation := .polyline 0 0 [], roundings := 1, byValue := 0, byArgument := 1 }
  | "softmax", [] => some { identity with roundings := 45, isApproximated := true, byValue := 2 }
  | "log_sum_exp", [] => some { identity with isApproximated := true, absolute := 2 }
  | "step", [] => some { operation := .step }
  | "floor", [] => some { operation := .floor }
  | "quantise", [step, least, greatest, blur] =>
    some { operation := .quantise step least.floor greatest.floor, roundings := 1, blur := blur + step / 2 ^ 14 }
  | "standardise", [variance, epsilon] => rounded (z / root.of (number (variance + epsilon))) 6 none
  | "square", [] => rounded square 1 always
  | "sqrt", [] => rounded root 4
  | "reciprocal", [] => rounded inverse 1
  | "softsign", [] => rounded (odd (1 - 1 / (1 + z))) 6
  | "power", [p] => relative (power p) 0 (if (p / 2).den = 1 then always else some 0)
  | "exp", [] => relative exp 0 always
  | "sinh", [] => relative (half.of (exp - exp.of (-z)))
  | "cosh", [] => relative (half.of (exp + exp.of (-z))) 0 always
  | "asin", [] => relative asin 4
  | "acos", [] => relative (half.of pi - asin) 4 always
  | "atan", [] => relative atan
  | "asinh", [] => relative (odd (log.of (z + root.of (square + 1))))
  | "acosh", [] => relative (log.of (z + root.of (square - 1)))
  | "atanh", [] => relative (half.of (log.of (1 + z) - log.of (1 - z)))
  | "sigmoid", [] => bounded sigmoid
  | "tanh", [] => bounded tanh
  | "erf", [] => bounded erf
  | "sin", [] => bounded sin
  | "cos", [] => bounded cos
  | "log", [] => mixed log 0 none
  | "softplus", [] => mixed softplus 0 always
  | "softplus_up_to", [edge] => mixed (cases edge softplus z) 2 always
  | "elu", [alpha] => mixed (elu alpha z) 2 (some 0) (max 1 alpha)
  | "selu", [alpha, scale] => mixed (number scale * elu alpha z) 3 (some 0) (max 1 (alpha * scale))
  | "celu", [alpha] => some { mixed (elu alpha (number (1 / alpha) * z)) 3 (some 0) (max 1 alpha) with reach := 2 ^ 99 }
  | "swish", [rate] => gated (z * sigmoid.of (number rate * z)) 2
  | "mish", [] => some { gated (z * tanh.of softplus) 2 (2 ^ 126) with byArgument := 2.5 }
  | "hard_gate", [slope, offset] => hard slope offset
  | "hard_swish", [] => hard (1 / 6) (1 / 2)
  | "gelu", [rate] => some { gated (gelu (number rate * z)) 4 with swap := swap (rate * 1.4142135623730951) }
  | "gelu_divided", [d] => some { gated (gelu (number (1 / d) * z)) 4 with swap := swap (1.4142135623730951 / d) }
  | "gelu_exact", [] => gated (gelu (z / root.of 2)) 5
  | "gelu_tanh", [rate, cubic] => some
    { gated (geluTanh (number rate) cubic) 6 (2 ^ 39) with swap := swap (rate / 0.7978845608028654) + swap (cubic / 0.044715) }
  | "gelu_tanh_exact", [] => gated (geluTanh (root.of (2 / pi)) 0.044715) 7 (2 ^ 39)
  | _, _ => none

end Netproof
