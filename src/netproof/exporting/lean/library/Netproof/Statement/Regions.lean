import Netproof.Statement.Float32
/-! A specification, and what it means for a network to meet it. -/
namespace Netproof
open Lean.Grind Std

/-- `outputs·y + inputs·x + constant ≤ 0`, or `< 0` if strict. A term is (index, coefficient). -/
structure Row where
  outputs : List (Nat × Rat) := []
  inputs : List (Nat × Rat) := []
  constant : Rat := 0
  strict : Bool := false

/-- The points of a box that meet every constraint and lie in the sets, and the cases that must not
occur there. A case occurs when all of its rows are met. -/
structure Region where
  box : List (Rat × Rat)
  constraints : List Row := []
  unsafeCases : List (List Row)
  /-- Inputs that are whole numbers, and groups of them that add up to 1. -/
  integers : List Nat := []
  oneHot : List (List Nat) := []
  /-- A ball of norm 1, or else 2. Each axis is an input, with its centre and its radius. -/
  isEuclidean : Bool := true
  ball : List (Nat × Rat × Rat) := []

/-- The lists are equally long, and `related` holds at every place. -/
inductive Pointwise {α β : Type} (related : α → β → Prop) : List α → List β → Prop
  | nil : Pointwise related [] []
  | cons {a b as bs} : related a b → Pointwise related as bs → Pointwise related (a :: as) (b :: bs)

section
variable {R : Type} [Field R] [LE R] [LT R]

def dot (terms : List (Nat × Rat)) (values : List R) : R :=
  terms.foldr (fun (index, coefficient) sum => ofRat coefficient * values.getD index 0 + sum) 0

def Row.Met (row : Row) (x y : List R) : Prop :=
  let value := dot row.outputs y + dot row.inputs x + ofRat row.constant
  if row.strict then value < 0 else value ≤ 0

def Region.Contains (region : Region) (x : List R) : Prop :=
  Pointwise (fun (low, high) v => ofRat low ≤ v ∧ v ≤ ofRat high) region.box x ∧
    (∀ row ∈ region.constraints, row.Met x []) ∧
    (∀ i ∈ region.integers, ∃ n : Int, x.getD i 0 = ofRat n) ∧
    (∀ group ∈ region.oneHot, total (x.getD · 0) group = 1) ∧
    total (fun (i, centre, radius) =>
      let u := (x.getD i 0 - ofRat centre) / ofRat radius
      if region.isEuclidean then u * u else magnitude u) region.ball ≤ 1

/-- The two outputs of a row that compares their difference with a constant. -/
def Row.margin (row : Row) : Option (Nat × Nat) :=
  match row.outputs, row.inputs with
  | [(i, a), (j, b)], [] =>
    if a = 1 ∧ b = -1 then some (i, j) else if a = -1 ∧ b = 1 then some (j, i) else none
  | _, _ => none

/-- The row is a margin, and is met once the subtraction is rounded too, or that overflows. -/
def Row.MetAfterSubtracting (row : Row) (y : List Float32) : Prop :=
  ∃ i j, row.margin = some (i, j) ∧
    let difference := y.getD i (float 0) - y.getD j (float 0)
    let value := toRat difference + row.constant
    difference.isFinite → if row.strict then value < 0 else value ≤ 0

/-- The outputs `y` are finite and no unsafe case occurs, however margins are read. -/
def Region.SafeInFloat32 (region : Region) (x : List R) (y : List Float32) : Prop :=
  (∀ output ∈ y, output.isFinite) ∧ ∀ case ∈ region.unsafeCases,
    ¬ ∀ row ∈ case, row.Met x (y.map fun v => ofRat (toRat v)) ∨ row.MetAfterSubtracting y
end

/-- In any ordered field, no unsafe case occurs at any point of any region. -/
def HoldsExactly (net : Network) (regions : List Region) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
  ∀ sqrt : R → R, net.Roots sqrt →
  ∀ region ∈ regions, ∀ x : List R, region.Contains x →
  ∀ case ∈ region.unsafeCases, ¬ ∀ row ∈ case, row.Met x (net.exact sqrt x)

/-- Take any point of any region, in any ordered field, and round it to nearest. The outputs are
then safe in the reference order; and in any order, they are safe and every value is finite. -/
def HoldsInFloat32 (net : Network) (regions : List Region) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
  ∀ region ∈ regions, ∀ x : List R, region.Contains x →
  ∀ rounded : List Float32, Pointwise IsNearest x rounded →
    region.SafeInFloat32 x (net.float32 rounded) ∧
    ∀ values, Computes net.neurons rounded values →
      (∀ value ∈ values, value.isFinite) ∧ region.SafeInFloat32 x (net.outputsOf values)

end Netproof
