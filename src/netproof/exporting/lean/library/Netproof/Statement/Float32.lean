import Netproof.Statement.Exact
/-! Evaluation on Lean's own `Float32`: in the reference order, and in any order. -/
namespace Netproof
open Float.Model

def float (w : Word) : Float32 := .ofBits (.ofNat w)

/-- The exact value of a finite number in core's model of floats. -/
def unpackedValue : UnpackedFloat → Rat
  | .finite .positive mantissa exponent _ => mantissa * 2 ^ exponent
  | .finite .negative mantissa exponent _ => -(mantissa * 2 ^ exponent)
  | _ => 0

/-- The exact value of a finite `Float32`. -/
def toRat (x : Float32) : Rat := unpackedValue x.toModel.unpack

/-- No finite `Float32` is nearer to `x` than `y`. A tie may go either way. -/
def IsClosest {R : Type} [Lean.Grind.Field R] [LE R] (x : R) (y : Float32) : Prop :=
  y.isFinite ∧ ∀ other : Float32, other.isFinite →
    (ofRat (toRat y) - x) ^ 2 ≤ (ofRat (toRat other) - x) ^ 2

/-- Rounding to nearest, which gives an infinity from half a step beyond the largest float on. -/
def IsNearest {R : Type} [Lean.Grind.Field R] [LE R] (x : R) (y : Float32) : Prop :=
  open Classical in if ofRat (2 ^ 128 - 2 ^ 103) ≤ magnitude x then y.isInf = true else IsClosest x y

def Activation.float32 (z : Float32) : Activation → Float32
  | .identity => z
  | .relu => if z ≤ float 0 then float 0 else z
  | .leakyRelu slope => if z < float 0 then float slope * z else z
  | .abs => z.abs
  | .clip low high =>
    let capped := high.elim z fun b => if float b < z then float b else z
    low.elim capped fun a => if z < float a then float a else capped
  | .divide divisor => z / float divisor
  | .standardise variance epsilon => z / (float variance + float epsilon).sqrt

/-- The reference order: from zero, left to right, every operation rounded, the bias last. -/
def Neuron.float32 (n : Neuron) (values : List Float32) : Float32 :=
  let sum := (n.operands values (float 0)).foldl (fun sum (w, h) => sum + float w * h) (float 0)
  n.activation.float32 (sum + float n.bias)

/-- The outputs at `x` in the reference order. -/
def Network.float32 (net : Network) (x : List Float32) : List Float32 := net.run Neuron.float32 x

inductive Summand
  | constant (b : Float32)
  | product (w h : Float32)

/-- `SumsTo summands s`: some order and bracketing of the sum gives `s`. -/
inductive SumsTo : List Summand → Float32 → Prop
  | zero : SumsTo [] (float 0)
  | constant (b) : SumsTo [.constant b] b
  | product (w h) : SumsTo [.product w h] (w * h)
  | add {left right a b} : SumsTo left a → SumsTo right b → SumsTo (left ++ right) (a + b)
  | reorder {one other s} : SumsTo one s → one.Perm other → SumsTo other s
  /-- Fused multiply-add rounds once. Near overflow, nothing at all is assumed of its result. -/
  | fused {rest a} (w h s) : SumsTo rest a →
    (w.isFinite → h.isFinite → a.isFinite → (toRat w * toRat h + toRat a).abs ≤ 2 ^ 127 →
      IsClosest (toRat w * toRat h + toRat a) s) →
    SumsTo (.product w h :: rest) s

def Neuron.summands (n : Neuron) (values : List Float32) : List Summand :=
  (n.operands values (float 0)).map (fun (w, h) => .product (float w) h) ++
    [.constant (float n.bias)]

/-- `Computes neurons before after`: the neurons can extend the values `before` to `after`,
each with an order of its own. -/
inductive Computes : List Neuron → List Float32 → List Float32 → Prop
  | done (values) : Computes [] values values
  | next {n : Neuron} {rest before after z} : SumsTo (n.summands before) z →
    Computes rest (before ++ [n.activation.float32 z]) after → Computes (n :: rest) before after

end Netproof
