import Netproof.Packed.Check
import Netproof.Curves.Activations
import Netproof.Curves.Scaling
/-! A network and a region, turned into a problem for the checker. -/
namespace Netproof
noncomputable section

/-- The absolute value of a word, times `f.unit`. -/
def Format.size (f : Format) (w : Word) : Nat :=
  let full := Nat.pow 2 f.fractionBits
  let exponent := Nat.mod (Nat.div w full) (Nat.pow 2 f.exponentBits)
  let shift := Nat.sub exponent 1
  Nat.shiftLeft (Nat.add (Nat.mul full (Nat.sub exponent shift)) (Nat.mod w full)) shift

def Format.term (f : Format) (position : Nat) (w : Word) : Term :=
  ⟨position, Nat.ble (Nat.pow 2 (Nat.add f.exponentBits f.fractionBits)) w, f.size w⟩

/-- The position of a variable among `count`. -/
def position (count index : Nat) : Nat := Nat.sub (Nat.sub count 1) index

/-- `List.zipWith`, in the form that the kernel runs fastest. -/
noncomputable def Format.terms (f : Format) (count : Nat) (weights : List Word) : List Nat → List Term :=
  weights.rec (fun _ => []) fun w _ rest reads =>
    reads.rec [] fun index later _ => f.term (position count index) w :: rest later

/-- The range of an input on the grid. For binary32 it comes with the words that the ends of the
region round to, and the exponent of the step from each to the next float outward. -/
structure InputRange where
  lower : Int
  upper : Int
  lowWord : Word := 0
  lowStep : Int := 0
  highWord : Word := 0
  highStep : Int := 0

/-- The choices that a proof makes for one region. -/
structure Setup where
  /-- Whether the budget allows for binary32 rounding. -/
  rounding : Bool
  scale : Scale
  ranges : List InputRange

def InputRange.node (range : InputRange) (s : Scale) : Node :=
  let centre := s.unit * (range.lower + range.upper) / 2
  ⟨[], centre, some (max (s.unit * range.upper - centre) (centre - s.unit * range.lower)).toNat, .identity⟩

def Neuron.node (n : Neuron) (f : Format) (rounding : Bool) (grid count : Nat) : Node :=
  let bias := f.term 0 n.bias
  { terms := f.terms count n.weights n.reads
    bias := if bias.negative then -(grid * bias.size : Nat) else (grid * bias.size : Nat)
    noise := if rounding then none else some 0
    shape := (n.activation.shape f rounding).scaled grid }

/-- Put the neurons' nodes before the `count` nodes so far. -/
def addNodes (f : Format) (setup : Setup) : List Neuron → (count : Nat) → List Node → List Node
  | [], _, nodes => nodes
  | n :: rest, count, nodes =>
    addNodes f setup rest (Nat.add count 1) (n.node f setup.rounding setup.scale.grid count :: nodes)

noncomputable def every {α : Type} (test : α → Bool) (list : List α) : Bool :=
  list.rec true fun a _ rest => (test a).rec false rest

theorem every_iff {α : Type} {test : α → Bool} {list} : every test list ↔ ∀ a ∈ list, test a := by
  induction list with
  | nil => simp [every]
  | cons a rest ih =>
    rw [List.forall_mem_cons, ← ih]
    show (test a).rec false (every test rest) = true ↔ _
    cases test a <;> simp

/-- The neuron reads earlier variables only, and its words suit the arithmetic. -/
def Neuron.wellFormed (n : Neuron) (f : Format) (rounding : Bool) (count : Nat) : Bool :=
  every (fun index => Nat.ble (Nat.succ index) count) n.reads && n.activation.usable f rounding &&
    (!rounding || (every finiteWord n.weights && finiteWord n.bias && n.activation.finite))

def wellFormedFrom (f : Format) (rounding : Bool) : List Neuron → (count : Nat) → Bool
  | [], _ => true
  | n :: rest, count => n.wellFormed f rounding count && wellFormedFrom f rounding rest (Nat.add count 1)

def Network.wellFormed (net : Network) (rounding : Bool) : Bool :=
  net.outputs ≤ net.neurons.length && wellFormedFrom net.format rounding net.neurons net.inputs

def Network.variables (net : Network) : Nat := net.inputs + net.neurons.length

/-- The terms of a row, by variable. -/
def Row.terms (row : Row) (net : Network) : List (Nat × Rat) :=
  row.outputs.map (fun term => (net.variables - net.outputs + term.1, term.2)) ++ row.inputs

def commonDenominator (terms : List (Nat × Rat)) : Nat := terms.foldr (Nat.lcm ·.2.den ·) 1

def InputRange.size (range : InputRange) (s : Scale) : Rat := farthest range.lower range.upper / s.grid

/-- In binary32 a row reads the real point while the network reads its rounding, and a margin may
be rounded. This is how far either can move the row's value. -/
def Row.allowance (row : Row) (setup : Setup) : Rat :=
  if !setup.rounding then 0
  else if row.margin.isSome then roundingError row.constant.abs
  else row.inputs.foldr (init := 0) fun term sum =>
    term.2.abs * roundingError ((setup.ranges.getD term.1 { lower := 0, upper := 0 }).size setup.scale) + sum

def Row.inequality (row : Row) (net : Network) (setup : Setup) : Inequality :=
  let factor : Rat := commonDenominator (row.terms net)
  { terms := (row.terms net).map fun term =>
      let coefficient := (factor * term.2).num
      ⟨position net.variables term.1, coefficient < 0, coefficient.natAbs⟩
    constant := (factor * setup.scale.grid * (row.constant - row.allowance setup)).floor
    strict := row.strict }

def Row.wellFormed (row : Row) (net : Network) : Bool :=
  let factor := commonDenominator (row.terms net)
  row.outputs.all (·.1 < net.outputs) && row.inputs.all (·.1 < net.inputs) && 0 < factor &&
    (row.terms net).all fun term => (factor * term.2).den = 1

def Setup.problem (setup : Setup) (net : Network) (region : Region) : Problem :=
  { scale := setup.scale
    nodes := addNodes net.format setup net.neurons net.inputs (setup.ranges.map (·.node setup.scale)).reverse
    constraints := region.constraints.map (·.inequality net setup)
    cases := region.unsafeCases.map (·.map (·.inequality net setup)) }

def Setup.suits (setup : Setup) (net : Network) (region : Region) : Bool :=
  setup.scale.unit = net.format.unit ∧ 0 < setup.scale.grid ∧
    setup.ranges.length = net.inputs ∧ region.box.length = net.inputs ∧
    (∀ row ∈ region.constraints, row.wellFormed net ∧ row.outputs.isEmpty) ∧
    ∀ case ∈ region.unsafeCases, ∀ row ∈ case, row.wellFormed net

/-- The ranges hold every point of the region. -/
def Setup.coversExactly (setup : Setup) (net : Network) (region : Region) : Bool :=
  setup.suits net region && (setup.ranges.zip region.box).all fun (range, low, high) =>
    range.lower ≤ setup.scale.grid * low ∧ setup.scale.grid * high ≤ range.upper

def InputRange.holdsRounding (range : InputRange) (s : Scale) (low high : Rat) : Bool :=
  let least := Format.binary32.value range.lowWord
  let most := Format.binary32.value range.highWord
  finiteWord range.lowWord ∧ finiteWord range.highWord ∧
    roundsUpTo low least range.lowStep ∧ roundsUpTo (-high) (-most) range.highStep ∧
    range.lower ≤ s.grid * least ∧ s.grid * most ≤ range.upper ∧ range.size s ≤ pow2 126 ∧
    -2 ^ 127 ≤ low ∧ high ≤ 2 ^ 127

/-- The ranges hold the rounding of every point of the region. -/
def Setup.coversRounded (setup : Setup) (net : Network) (region : Region) : Bool :=
  setup.suits net region && setup.rounding && net.format = .binary32 &&
  setup.scale.offset ≤ setup.scale.grid * pow2 126 &&
  (setup.ranges.zip region.box).all fun (range, low, high) => range.holdsRounding setup.scale low high

end
end Netproof
