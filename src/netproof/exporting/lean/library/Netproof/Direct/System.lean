import Netproof.Curves.Forms
import Netproof.Terms
/-! What the direct checker reasons about: runs of a system of equations with bounded errors. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- That of a binary32 sum: see `Sums`. -/
structure Budget where
  extra : Nat
  limit : Rat

/-- The argument is the sum, to within the noise and the budget. With `isError` it is only how far that is
from the exact sum. The form relates it to the value, once both are multiplied by the grid. -/
structure Equation where
  terms : List (Nat × Rat)
  pairs : List (Nat × Nat) := []
  (bias noise : Rat)
  budget : Option Budget := none
  isError : Bool := false
  form : Form

def Equation.summands (e : Equation) (h : Nat → R) : List R :=
  e.terms.map (fun t => ofRat t.2 * h t.1) ++ e.pairs.map (fun p => h p.1 * h p.2) ++ [ofRat e.bias]

def Equation.reads (e : Equation) : List Nat := e.terms.map (·.1) ++ e.pairs.map (·.1) ++ e.pairs.map (·.2)

/-- `fine i` stands for what is to be shown of each variable, such as that it is finite. -/
structure Run (R : Type) where
  grid : Nat
  (argument value : Nat → R)
  fine : Nat → Prop

/-- Values are multiplied by a large grid, so that integer bounds on them are fine enough. -/
def Run.z (run : Run R) (i : Nat) : R := run.grid * run.argument i
def Run.h (run : Run R) (i : Nat) : R := run.grid * run.value i

def Budget.Fits (b : Budget) (summands : List R) : Prop :=
  ∃ k : Nat, total nonzero summands + b.extra ≤ k ∧ k ≤ 2 ^ 23 ∧
    total magnitude summands + k * ofRat (2 ^ 24 * underflow b.extra) ≤ ofRat b.limit

def Equation.Near (e : Equation) (summands : List R) (z : R) : Prop :=
  let z := if e.isError then z + total id summands else z
  match e.budget with
  | none => magnitude (z - total id summands) ≤ ofRat e.noise
  | some b => Sums b.extra e.noise summands z

def Form.Allows (f : Form) (z : R) : Prop :=
  (∀ reach ∈ f.reach, magnitude z ≤ ofRat reach) ∧ ∀ s, f.outline = .shape s → s.Allows z

def Form.Leads (f : Form) (z h : R) (fine : Prop) : Prop :=
  f.Allows z → f.Relates z h ∧ ((∀ c ∈ f.ceiling, magnitude h ≤ ofRat c) → fine)

def Equation.Follows (e : Equation) (grid : Nat) (value : Nat → R) (fine : Nat → Prop) (i : Nat) (argument : R) : Prop :=
  (∀ j ∈ e.reads, fine j) → (∀ b ∈ e.budget, b.Fits (e.summands value)) →
    e.Near (e.summands value) argument ∧ e.form.Leads (grid * argument) (grid * value i) (fine i)

/-- `terms·value + constant ≤ 0`, or `< 0` if strict. -/
structure Condition where
  terms : List (Nat × Rat)
  constant : Rat
  strict : Bool

def Condition.Met (c : Condition) (h : Nat → R) : Prop :=
  let value := total (fun t => ofRat t.2 * h t.1) c.terms + ofRat c.constant
  value ≤ 0 ∧ (c.strict → value < 0)

/-- An axis of a ball. The variable is within `slip` of the point's coordinate. -/
structure Axis where
  index : Nat
  (centre radius slip : Rat)

/-- What is known of the first `count` variables beyond their bounds. -/
structure Sets where
  count : Nat
  integers : List Nat
  groups : List (List Nat)
  isEuclidean : Bool
  ball : List Axis

structure Sets.Hold (sets : Sets) (argument value : Nat → R) : Prop where
  whole : ∀ i ∈ sets.integers, argument i = value i ∧ ∃ n : Int, value i = n
  groups : ∀ group ∈ sets.groups, total value group = 1
  ball : ∃ u : Axis → R, total (fun a => if sets.isEuclidean then u a * u a else magnitude (u a)) sets.ball ≤ 1 ∧
    ∀ a ∈ sets.ball, magnitude (value a.index - (ofRat a.centre + ofRat a.radius * u a)) ≤ ofRat a.slip

structure System where
  grid : Nat
  equations : Array Equation
  sets : Sets
  constraints : List Condition
  cases : List (List Condition)

structure System.Allows (s : System) (run : Run R) : Prop where
  grid : run.grid = s.grid ∧ 0 < s.grid
  follows : ∀ i (valid : i < s.equations.size), s.equations[i].Follows run.grid run.value run.fine i (run.argument i)
  sets : s.sets.Hold run.argument run.value

def System.conditions (s : System) (case : Option Nat) : List Condition :=
  s.constraints ++ case.elim [] (s.cases.getD · [])

def System.Avoids (s : System) (run : Run R) (cases : List Nat) : Prop :=
  (∀ i < s.equations.size, run.fine i) ∧ ∀ case ∈ cases, ¬ ∀ c ∈ s.conditions case, c.Met run.value

/-- In every run, every variable is fine and no case is met. -/
def System.Safe (s : System) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
  ∀ run : Run R, s.Allows run → s.Avoids run (List.range s.cases.length)

end Netproof
