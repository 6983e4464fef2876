import Netproof.Statement.Network
/-! Evaluation without rounding, in any ordered field `R`. -/
namespace Netproof
open Lean.Grind Classical
attribute [local instance] Ring.intCast Semiring.natCast
variable {R : Type} [Field R] [LE R] [LT R]

/-- A rational number as an element of `R`. -/
def ofRat (q : Rat) : R := (q.num : R) / (q.den : R)

noncomputable def Activation.exact (f : Format) (sqrt : R → R) (z : R) : Activation → R
  | .identity => z
  | .relu => if z ≤ 0 then 0 else z
  | .leakyRelu slope => if z < 0 then ofRat (f.value slope) * z else z
  | .abs => if z < 0 then -z else z
  | .clip low high =>
    let capped := high.elim z fun b => if ofRat (f.value b) < z then ofRat (f.value b) else z
    low.elim capped fun a => if z < ofRat (f.value a) then ofRat (f.value a) else capped
  | .divide divisor => z / ofRat (f.value divisor)
  | .standardise variance epsilon => z / sqrt (ofRat (f.value variance + f.value epsilon))

noncomputable def Neuron.exact (f : Format) (sqrt : R → R) (n : Neuron) (values : List R) : R :=
  let products := (n.operands values 0).map fun (weight, h) => ofRat (f.value weight) * h
  n.activation.exact f sqrt (products.foldr (· + ·) 0 + ofRat (f.value n.bias))

/-- The outputs at `x`. -/
noncomputable def Network.exact (net : Network) (sqrt : R → R) (x : List R) : List R :=
  net.run (Neuron.exact net.format sqrt) x

/-- `sqrt` is right wherever the network uses it. Without `standardise`, any function is. -/
def Network.Roots (net : Network) (sqrt : R → R) : Prop :=
  ∀ n ∈ net.neurons, ∀ variance epsilon, n.activation = .standardise variance epsilon →
    let square : R := ofRat (net.format.value variance + net.format.value epsilon)
    0 < sqrt square ∧ sqrt square * sqrt square = square

end Netproof
