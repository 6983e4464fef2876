import Netproof.Statement.Exact
/-!
Smooth functions, in a field that need not have them.

A formula is an enclosure: at each argument it *gives* a narrow range of values, which includes that of
the real function. Where the real function is undefined, it gives every value. A theorem covers every
value that is given, and `Formula.gives_some` proves that there is one at every rational number.
-/
namespace Netproof
open Lean.Grind

inductive Formula
  /-- The argument. -/
  | z
  | within (centre radius : Rat)
  | add (a b : Formula) | mul (a b : Formula)
  /-- Three functions of the argument. -/
  | square | inverse | root
  /-- Composition. -/
  | of (outer inner : Formula)
  | cases (edge : Rat) (upTo beyond : Formula)
  deriving DecidableEq

def Formula.Gives {R : Type} [Field R] [LE R] [LT R] : Formula → (x y : R) → Prop
  | z, x, y => y = x
  | within centre radius, _, y => magnitude (y - ofRat centre) ≤ ofRat radius.abs
  | add a b, x, y => ∃ u v, a.Gives x u ∧ b.Gives x v ∧ y = u + v
  | mul a b, x, y => ∃ u v, a.Gives x u ∧ b.Gives x v ∧ y = u * v
  | square, x, y => y = x * x
  | inverse, x, y => x ≠ 0 → x * y = 1
  -- The root to 60 decimal places, and on the right side of every number with so many.
  | root, x, y => 0 ≤ x → magnitude (y * y - x) * ofRat (10 ^ 60) ≤ 2 + x ∧ ∀ n : Nat,
    let r : R := ofRat (mkRat n (10 ^ 60)); (r * r ≤ x → r ≤ y) ∧ (x ≤ r * r → y ≤ r)
  | of outer inner, x, y => ∃ u, inner.Gives x u ∧ outer.Gives u y
  | cases edge upTo beyond, x, y => (x ≤ ofRat edge → upTo.Gives x y) ∧ (ofRat edge < x → beyond.Gives x y)

namespace Formula
def number (q : Rat) : Formula := within q 0
instance (n) : OfNat Formula n := ⟨number n⟩
instance : Add Formula := ⟨add⟩
instance : Mul Formula := ⟨mul⟩
instance : Neg Formula := ⟨mul (number (-1))⟩
instance : Sub Formula := ⟨fun a b => a + -b⟩
instance : Div Formula := ⟨fun a b => a * inverse.of b⟩
def undefined : Formula := inverse.of 0
def half : Formula := number (1 / 2) * z
def clamp (low high : Rat) : Formula := cases low (number low) (cases high z (number high))
def odd (f : Formula) : Formula := cases 0 (-f.of (-z)) f
def iterate (f : Formula) (times : Nat) : Formula := times.repeat f.of z
def factorial (n : Nat) : Rat := (List.range n).foldl (fun product (k : Nat) => product * (k + 1)) 1

/-- A power series whose terms at least halve after the first `n`, so that the rest is at most twice the next. -/
def series (coefficient : Nat → Rat) (n : Nat) : Formula :=
  (List.range n).foldr (fun k rest => number (coefficient k) + z * rest) (within 0 (2 * coefficient n))

def pi : Formula := within 3.14159265358979323846264338328 1e-29
/-- `exp z` is `exp (z / 2^10)`, squared ten times. Nothing is said of it above `e^256`. -/
def exp : Formula := cases (-256) (within (1 / 2 ^ 257) (1 / 2 ^ 257)) <|
  cases 256 ((square.iterate 10).of <| (series (1 / factorial ·) 11).of (number (1 / 2 ^ 10) * z)) undefined
/-- `log z` is `2^12` times the logarithm of a root that is near 1. -/
def log : Formula :=
  let logOnePlus := z * series (fun k => (-1) ^ k / (k + 1)) 11
  number (2 ^ 12) * (cases (-1 / 2) undefined (cases (1 / 2) logOnePlus undefined)).of (root.iterate 12 - 1)
/-- Eight times over, `sin 3u` is `sin u * (3 - 4 sin² u)`. -/
def sin : Formula :=
  let small := z * (series (fun k => (-1) ^ k / factorial (2 * k + 1)) 6).of square
  let near := (((clamp (-1) 1).of (z * (3 - 4 * square))).iterate 8).of (small.of (number (1 / 3 ^ 8) * z))
  cases (-3 ^ 8) (within 0 1) (cases (3 ^ 8) near (within 0 1))
def cos : Formula := 1 - 2 * square.of (sin.of half)
/-- The angle is halved four times. -/
def atan : Formula :=
  16 * (z * (series (fun k => (-1) ^ k / (2 * k + 1)) 8).of square).of ((z / (1 + root.of (1 + square))).iterate 4)
def asin : Formula := 2 * atan.of (z / (1 + root.of (1 - square)))
/-- Maclaurin's series, and then Laplace's continued fraction, whose tail is below 60 (DLMF 7.6.1 and 7.9.1). -/
def erf : Formula :=
  let small := 2 * z * (series (fun k => (-1) ^ k / (factorial k * (2 * k + 1))) 22).of square
  let fraction := (List.range' 1 60).foldr (fun (k : Nat) rest => z + number (k / 2) / rest) (z + within 30 30)
  odd (cases (3 / 2) (small / root.of pi) (1 - exp.of (-square) / (root.of pi * fraction)))

def sigmoid : Formula := cases 0 (1 - 1 / (1 + exp)) (1 / (1 + exp.of (-z)))
def tanh : Formula := 2 * sigmoid.of (2 * z) - 1
def softplus : Formula := cases 0 (log.of (1 + exp)) (z + log.of (1 + exp.of (-z)))
def gelu (argument : Formula) : Formula := half * (1 + erf.of argument)
def geluTanh (rate : Formula) (cubic : Rat) : Formula := z * sigmoid.of (2 * rate * z * (1 + number cubic * square))
def elu (alpha : Rat) (argument : Formula) : Formula := cases 0 (number alpha * (exp.of argument - 1)) z
/-- A positive power of a tiny number is between 0 and that of `2^-100`. -/
def power (p : Rat) : Formula :=
  let whole (n : Int) := (if n < 0 then inverse else z).of (n.natAbs.repeat (z * ·) 1)
  let large := exp.of (number p * log)
  let any := cases (1 / 2 ^ 100) (within (1 / 2) (1 / 2) * large.of (number (1 / 2 ^ 100))) large
  if p.den = 1 then whole p.num else if p.den = 2 then (whole p.num).of root
  else if p < 0 then large else (cases 0 (any.of (-z)) undefined).of (-z)
end Formula

end Netproof
