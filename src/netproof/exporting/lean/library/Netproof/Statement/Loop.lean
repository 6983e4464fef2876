import Netproof.Statement.Graph
/-! A closed loop in discrete time: one step, which is iterated. -/
namespace Netproof
open Lean.Grind Std
variable {R : Type} [Field R] [LE R] [LT R]

structure Loop where
  /-- From the state and then the disturbances to the next state. Its other gates are the model and what conditions read. -/
  step : Graph
  /-- What conditions with a prime read. Its inputs are all the variables of one step, and then of the next. -/
  move : Graph
  /-- The values that the disturbances may take, anew at each step. -/
  disturbances : Region

/-- Here the `outputs` of a row are the variables of a step, or for `moves` those of a move. -/
structure Loop.Claim where
  /-- The first state is in this region, and the first step is in none of its `unsafeCases`: those are what `where` rules out. -/
  start : Region
  /-- Without this, the claim is forever. -/
  steps : Option Nat
  /-- The gates of models that conditions read at the last step. The others do not run there. -/
  runLast : List Nat
  (always atLast moves : List (List Row))
  /-- Rows that must not all be met at every step. -/
  misses : Option (List Row)

def Graph.Meets (graph : Graph) (h : Nat → R) (cases : List (List Row)) : Prop :=
  ∃ case ∈ cases, ∀ row ∈ case, row.Met [] (values h 0 graph.size)

/-- `h t` gives the variables of step `t`, and `m t` those of the move from it. See `Loop.exists_run`. -/
def Loop.Runs (loop : Loop) (rounds : Bool) (h m : Nat → Nat → R) : Prop := ∀ t,
  let (states, size) := (loop.step.outputs, loop.step.size)
  loop.step.Computes rounds (h t) ∧ loop.move.Computes rounds (m t) ∧
  loop.disturbances.Contains (values (h t) states (loop.step.inputs - states)) ∧
  (∀ i < states, h (t + 1) i = h t (size - states + i)) ∧ ∀ j < size, m t j = h t j ∧ m t (size + j) = h (t + 1) j

def Loop.Claim.MetBy (c : Loop.Claim) (loop : Loop) (rounds : Bool) (h m : Nat → Nat → R) : Prop :=
  (∀ t, (∀ last ∈ c.steps, t ≤ last) → ¬ loop.step.Meets (h t) c.always) ∧
  (∀ t, (∀ last ∈ c.steps, t < last) → ¬ loop.move.Meets (m t) c.moves ∧ (rounds → loop.step.InRange (h t) ∧ loop.move.InRange (m t))) ∧
  ∀ last ∈ c.steps, ¬ loop.step.Meets (h last) c.atLast ∧ (∀ rows ∈ c.misses, ∃ t ≤ last, ¬ loop.step.Meets (h t) [rows]) ∧
    (rounds → ∀ k ∈ c.runLast, loop.step.InRangeAt (h last) k)

/-- In any ordered field, every run that starts in a claim's region meets the claim. -/
def Loop.Holds (loop : Loop) (rounds : Bool) (claims : List Loop.Claim) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
  ∀ c ∈ claims, ∀ h m : Nat → Nat → R, loop.Runs rounds h m → c.start.Contains (values (h 0) 0 loop.step.outputs) →
    ¬ loop.step.Meets (h 0) c.start.unsafeCases → c.MetBy loop rounds h m

end Netproof
