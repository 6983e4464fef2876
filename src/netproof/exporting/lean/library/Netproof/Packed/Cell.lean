import Netproof.Packed.Terms
import Netproof.Curves.Shape
/-!
What the checker reasons about: an execution whose errors are within a budget, and a cell of
bounds that holds it. Exact evaluation and every binary32 order are such executions.

Values are multiplied by `grid`, and weights by `unit`, so that all bounds are integers.
Lists of variables start with the latest.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- The sizes of the numbers in a proof. A poor choice makes checks fail, never pass. -/
structure Scale where
  unit : Nat
  grid : Nat
  /-- Bits in a lane. -/
  width : Nat
  /-- The base in which multipliers are packed. -/
  digit : Nat
  /-- Added to a value to make it a natural number. -/
  offset : Nat

def Scale.base (s : Scale) : Nat := Nat.pow 2 s.width
def Scale.sumOffset (s : Scale) : Nat := Nat.mul s.offset s.unit

/-- A variable: `unit·z = terms·(earlier h) + bias + error`, and `shape` relates `h` to `z`.
The error is at most `noise`, or is that of a binary32 sum if none is given. An input has no terms:
its bias and noise are the centre and radius of its range. -/
structure Node where
  terms : List Term
  bias : Int
  noise : Option Nat
  shape : Shape

/-- `slack` covers the rounding of a binary32 sum of `count` nonzero summands whose sizes add up to
`mass`: that is `count / (2^24 - count)` of the mass, with `2^-126` added to each summand for
underflow. The mass is at most `2^126`, so nothing overflows. -/
def Scale.covers (s : Scale) (mass count slack : Nat) : Bool :=
  let padded := Nat.add mass (Nat.mul count (Nat.shiftLeft s.grid 23))
  Nat.ble count 0x800000 && Nat.ble padded (Nat.shiftLeft s.grid 275) &&
    Nat.ble (Nat.mul count padded) (Nat.mul (Nat.sub 0x1000000 count) slack)

/-- What one variable did in an execution. -/
structure Value (R : Type) where
  node : Node
  z : R
  h : R
  finite : Prop

def heights (values : List (Value R)) : List R := values.map (·.h)

def Node.Affords (node : Node) (s : Scale) (earlier : List R) (slack : Nat) : Prop :=
  match node.noise with
  | some noise => noise ≤ slack
  | none => ∃ most count : Nat, mass node.terms earlier ≤ most ∧ products node.terms earlier ≤ count ∧
      s.covers (most + node.bias.natAbs) (count + 1) slack

def Value.error (v : Value R) (s : Scale) (earlier : List (Value R)) : R :=
  s.unit * v.z - linear v.node.terms (heights earlier) - v.node.bias

/-- The value follows from the earlier ones, unless something overflows. -/
structure Value.Follows (v : Value R) (s : Scale) (earlier : List (Value R)) : Prop where
  inRange : InRange v.node.terms (heights earlier).length
  step : (∀ u ∈ earlier, u.finite) → ∀ slack : Nat, v.node.Affords s (heights earlier) slack →
    magnitude (v.error s earlier) ≤ slack ∧
      (v.node.shape.Allows v.z → v.finite ∧ v.node.shape.Relates v.z v.h)

def Execution (s : Scale) : List (Value R) → Prop
  | [] => True
  | v :: earlier => v.Follows s earlier ∧ Execution s earlier

/-- `lower ≤ z ≤ upper`, and the error of the sum is at most `slack`. -/
structure Bounds where
  lower : Int
  upper : Int
  slack : Nat
  deriving DecidableEq

structure Entry where
  node : Node
  bounds : Bounds

abbrev Cell := List Entry

structure Entry.Holds (e : Entry) (s : Scale) (earlier : List (Value R)) (v : Value R) : Prop where
  node : e.node = v.node
  follows : v.Follows s earlier
  above : (e.bounds.lower : R) ≤ v.z
  below : v.z ≤ (e.bounds.upper : R)
  error : magnitude (v.error s earlier) ≤ e.bounds.slack
  finite : v.finite
  related : v.node.shape.Relates v.z v.h

inductive Inside (s : Scale) : Cell → List (Value R) → Prop
  | nil : Inside s [] []
  | cons {e cell v earlier} : Entry.Holds e s earlier v → Inside s cell earlier →
    Inside s (e :: cell) (v :: earlier)

/-- At one corner, upper bounds on `h`, `-h`, the sum of products and its negative, each with its
offset added. -/
structure Gains where
  up : Nat
  down : Nat
  more : Nat
  less : Nat

def Entry.gains (e : Entry) (s : Scale) : List Gains :=
  let more : Int := (Nat.add s.sumOffset e.bounds.slack : Nat) - e.node.bias
  let less : Int := (Nat.add s.sumOffset e.bounds.slack : Nat) + e.node.bias
  (e.node.shape.corners e.bounds.lower e.bounds.upper).map fun c =>
    { up := Int.toNat (s.offset + c.hHigh), down := Int.toNat (s.offset - c.hLow),
      more := Int.toNat (more + s.unit * c.zHigh), less := Int.toNat (less - s.unit * c.zLow) }

noncomputable def Entry.up (s : Scale) (e : Entry) : Nat := maxBy Gains.up (e.gains s)
noncomputable def Entry.down (s : Scale) (e : Entry) : Nat := maxBy Gains.down (e.gains s)

/-- A bound on `|h|`. -/
noncomputable def Entry.size (s : Scale) (e : Entry) : Nat :=
  Nat.sub (Nat.add (e.up s) (Nat.sub (e.down s) (e.up s))) s.offset

variable {s : Scale} {e : Entry} {v : Value R} {earlier : List (Value R)}

theorem Entry.Holds.gains (holds : e.Holds s earlier v) (g m : R) :
    ∃ c ∈ e.gains s, ∃ h sum : R, h + s.offset ≤ c.up ∧ -h + s.offset ≤ c.down ∧
      sum + s.sumOffset ≤ c.more ∧ -sum + s.sumOffset ≤ c.less ∧
      g * v.h - m * linear v.node.terms (heights earlier) ≤ g * h - m * sum := by
  obtain ⟨c, member, z, h, zLow, zHigh, hLow, hHigh, best⟩ :=
    Shape.corners_sound holds.related holds.above holds.below g (m * s.unit)
  have error := magnitude_le.1 holds.error
  have := scale_le (nat_nonneg s.unit) zLow; have := scale_le (nat_nonneg s.unit) zHigh
  rw [← holds.node] at member
  refine ⟨_, List.mem_map.2 ⟨c, member, rfl⟩, h, s.unit * z - v.node.bias - v.error s earlier,
    Std.le_trans ?_ (le_toNat _), Std.le_trans ?_ (le_toNat _), Std.le_trans ?_ (le_toNat _),
    Std.le_trans ?_ (le_toNat _), by simp only [Value.error]; grind⟩
  all_goals (try simp only [Nat.add_eq, holds.node])
  all_goals (push_casts; grind only)

theorem Entry.Holds.up (holds : e.Holds s earlier v) : v.h + s.offset ≤ (e.up s : Nat) := by
  obtain ⟨c, member, h, _, up, -, -, -, best⟩ := holds.gains 1 0
  have := nat_le (R := R) (le_maxBy Gains.up member)
  unfold Entry.up; grind

theorem Entry.Holds.down (holds : e.Holds s earlier v) : -v.h + s.offset ≤ (e.down s : Nat) := by
  obtain ⟨c, member, h, _, -, down, -, -, best⟩ := holds.gains (-1) 0
  have := nat_le (R := R) (le_maxBy Gains.down member)
  unfold Entry.down; grind

theorem Entry.Holds.size (holds : e.Holds s earlier v) : magnitude v.h ≤ (e.size s : Nat) := by
  have both : e.up s ≤ e.size s + s.offset ∧ e.down s ≤ e.size s + s.offset := by
    simp only [Entry.size, Nat.sub_eq, Nat.add_eq]; omega
  have up := nat_le (R := R) both.1; have down := nat_le (R := R) both.2
  have := holds.up; have := holds.down
  push_casts at up down
  clear both; rw [magnitude_le]; grind

theorem Inside.all {cell : Cell} {values : List (Value R)} (inside : Inside s cell values) :
    ∀ v ∈ values, ∃ e ∈ cell, ∃ earlier, e.Holds s earlier v := by
  induction inside with
  | nil => nofun
  | cons holds _ ih =>
    intro v member
    rcases List.mem_cons.1 member with rfl | later
    · exact ⟨_, List.mem_cons_self, _, holds⟩
    · exact (ih v later).imp fun _ found => ⟨List.mem_cons_of_mem _ found.1, found.2⟩

/-- Bounds that hold for each entry hold lane by lane. -/
theorem Inside.lanes {cell : Cell} {values : List (Value R)} (inside : Inside s cell values)
    {f g : R → R} {first second : Entry → Nat} {offset : R}
    (bounded : ∀ {e earlier} {v : Value R}, Entry.Holds e s earlier v →
      f v.h + offset ≤ (first e : Nat) ∧ g v.h + offset ≤ (second e : Nat)) :
    Pointwise (fun value (bound : Nat) => value + offset ≤ bound)
      (Netproof.lanes f g (heights values)) (Netproof.lanes first second cell) := by
  induction inside with
  | nil => exact .nil
  | cons holds _ ih => exact .cons (bounded holds).1 (.cons (bounded holds).2 ih)

end Netproof
