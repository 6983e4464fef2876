import Netproof.Statement.Regions
import Netproof.Statement.Curves
/-!
Any other model in floats, and any claim with terms or two runs, as a graph of gates.

Rounding is stated by the bounds of the standard model of floating point, because a runtime's own
functions and its foldings have no model on `Float32`.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
variable {R : Type} [Field R] [LE R] [LT R]

/-- `curve (sum of weight * variable + sum of variable * variable + bias)`. The variables are the
graph's inputs and then its gates, numbered from 0. -/
structure Gate where
  terms : List (Nat × Rat)
  pairs : List (Nat × Nat)
  bias : Rat
  curve : Curve
  /-- Without this the gate is exact. It counts further roundings of each summand, for what a runtime may fold. -/
  extra : Option Nat

def Gate.summands (g : Gate) (h : Nat → R) : List R :=
  g.terms.map (fun t => ofRat t.2 * h t.1) ++ g.pairs.map (fun p => h p.1 * h p.2) ++ [ofRat g.bias]

/-- What a product may lose to underflow, and a mass that cannot overflow. Folding may move a scale. -/
def underflow (extra : Nat) : Rat := if extra = 0 then 1 / 2 ^ 150 else 1 / 2 ^ 100
def limit (extra : Nat) : Rat := if extra = 0 then 2 ^ 126 else 2 ^ 80

/-- Rounding is monotone. So if multiples of `2^e` bound the summands from one side, and binary32 adds
those exactly in any order, then their sum bounds the result. Folding still keeps the sign. -/
def KeepsOrder (extra : Nat) (summands : List R) (z : R) : Prop :=
  ∀ sign : R, sign = 1 ∨ sign = -1 → ∀ (e : Int) (steps : List Int), -149 ≤ e →
    (steps.map Int.natAbs).sum ≤ (if extra = 0 then 2 ^ 24 else 0) →
    Pointwise (fun (n : Int) t => n * ofRat (2 ^ e) ≤ sign * t) steps summands → steps.sum * ofRat (2 ^ e) ≤ sign * z

/-- If no summand is rounded more than `k` times, a sum errs by at most `k / (2^24 - k)` of its mass.
`SumsTo.sums` proves all this of `Float32`, in any order. -/
def Sums (extra : Nat) (blur : Rat) (summands : List R) (z : R) : Prop :=
  (∀ k : Nat, total nonzero summands + extra ≤ k → k ≤ 2 ^ 23 → (16777216 - k) *
    (magnitude (z - total id summands) - ofRat blur) ≤ k * (total magnitude summands + k * ofRat (2 ^ 24 * underflow extra))) ∧
  (blur = 0 → KeepsOrder extra summands z)

/-- A value is within `absolute + byValue·|exact| + byArgument·|z|` of the exact one. -/
structure Error where
  (absolute byValue byArgument : Rat)
  keepsSignFrom : Option Rat

def Error.Allows (e : Error) (z exact h : R) : Prop :=
  magnitude (h - exact) ≤ ofRat e.absolute + ofRat e.byValue * magnitude exact + ofRat e.byArgument * magnitude z ∧
    ∀ start ∈ e.keepsSignFrom, ofRat start ≤ z → 0 ≤ exact → 0 ≤ h

/-- A runtime may flush a tiny value of its own functions to 0. No multiple of a quantiser's step underflows. -/
def Curve.error (c : Curve) (functionError : Rat) (extra : Nat) : Error :=
  let share := mkRat c.roundings (16777216 - c.roundings) + if c.isApproximated then functionError else 0
  let lost : Rat := (if c.roundings = 0 ∨ c.blur ≠ 0 then (0 : Rat) else 2 * underflow extra) + if c.isApproximated then (1 / 2 ^ 125 : Rat) else 0
  ⟨share * c.absolute + lost, share * c.byValue, share * c.byArgument + c.swap, c.keepsSignFrom⟩

/-- The gate can have this value. `rounding` is the function error in binary32, and `none` over the reals. -/
def Gate.Computes (g : Gate) (rounding : Option Rat) (h : Nat → R) (value : R) : Prop :=
  g.curve.operation.Gives (total id (g.summands h)) value ∨ ∃ functionError ∈ rounding, ∃ extra ∈ g.extra, ∃ z exact,
    Sums extra g.curve.blur (g.summands h) z ∧ g.curve.operation.Gives z exact ∧
      (g.curve.error functionError extra).Allows z exact value

def Gate.InRange (g : Gate) (h : Nat → R) (value : R) : Prop :=
  ∀ extra ∈ g.extra, total magnitude (g.summands h) ≤ ofRat (min (limit extra) g.curve.reach) ∧
    magnitude value ≤ ofRat (limit extra)

def Gate.renamed (g : Gate) (name : Nat → Nat) : Gate :=
  { g with terms := g.terms.map (Prod.map name id), pairs := g.pairs.map (Prod.map name name) }

/-- The last `outputs` gates are the outputs. A claim's graph rounds values where they enter a
model, and not its own inputs. -/
structure Graph where
  (inputs outputs : Nat)
  roundsInputs : Bool
  /-- The assumed error of a runtime's sigmoid, exp and the like. -/
  functionError : Rat
  gates : List Gate

def Graph.size (graph : Graph) : Nat := graph.inputs + graph.gates.length

inductive Part
  | gates (gates : List Gate)
  /-- One run of a model, on these variables. -/
  | run (model : Nat) (arguments : List Nat)

/-- Each model is its gates, and a run of it is a copy of those that reads the run's arguments. -/
def Graph.of (models : List (List Gate)) (inputs outputs : Nat) (roundsInputs : Bool) (functionError : Rat) (parts : List Part) : Graph :=
  ⟨inputs, outputs, roundsInputs, functionError, parts.foldl (init := []) fun before part => before ++ match part with
    | .gates gates => gates
    | .run model arguments =>
      let first := inputs + before.length
      (models.getD model []).map (·.renamed fun j => arguments.getD j (first + j - arguments.length))⟩

def Graph.Computes (graph : Graph) (rounds : Bool) (h : Nat → R) : Prop := ∀ k (valid : k < graph.gates.length),
  graph.gates[k].Computes (if rounds then some graph.functionError else none) h (h (graph.inputs + k))

def Graph.InRangeAt (graph : Graph) (h : Nat → R) (k : Nat) : Prop :=
  ∀ valid : k < graph.gates.length, graph.gates[k].InRange h (h (graph.inputs + k))
def Graph.InRange (graph : Graph) (h : Nat → R) : Prop := ∀ k, graph.InRangeAt h k

/-- `h` gives each variable's value in a run at `x`. There is one: see `Graph.exists_run`. -/
def Graph.Runs (graph : Graph) (rounds : Bool) (x : List R) (h : Nat → R) : Prop :=
  graph.Computes rounds h ∧ ∀ i < graph.inputs, if rounds ∧ graph.roundsInputs
    then ∃ y, IsNearest (x.getD i 0) y ∧ h i = ofRat (toRat y) else h i = x.getD i 0

def values (h : Nat → R) (first count : Nat) : List R := (List.range count).map fun i => h (first + i)

/-- In any ordered field, nothing overflows and no unsafe case occurs in any run at any point of any region. -/
def Graph.Holds (graph : Graph) (rounds : Bool) (regions : List Region) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
  ∀ region ∈ regions, ∀ x : List R, region.Contains x → ∀ h, graph.Runs rounds x h →
    (rounds → graph.InRange h ∧ (graph.roundsInputs → ∀ i < graph.inputs, magnitude (x.getD i 0) ≤ ofRat (2 ^ 127))) ∧
    ∀ case ∈ region.unsafeCases, ¬ ∀ row ∈ case, row.Met x (values h (graph.size - graph.outputs) graph.outputs)

end Netproof
