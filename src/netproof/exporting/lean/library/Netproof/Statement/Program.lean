import Netproof.Statement.Regions
/-!
An integer model, as one runtime computes it. Codes count from their zero points.

`docs/tflite.md` says which runtime follows which rule. A table is named by its place in the program's list.
-/
namespace Netproof
open Lean.Grind Std
variable {R : Type} [Field R] [LE R] [LT R]

/-- `x / 2^places`, with ties away from zero, and with ties to even. -/
def shifted (x : Int) (places : Nat) : Int := x.sign * ((x.natAbs + 2 ^ places / 2) >>> places : Nat)
def shiftedEven (x : Int) (places : Nat) : Int :=
  if places = 0 then x else (x + (2 ^ (places - 1) - 1 + (x >>> places) % 2 : Int)) >>> places

/-- The nearest number with the 24 bits of binary32. -/
def single (x : Int) : Int := let lost := x.natAbs.log2 - 23; shiftedEven x lost <<< lost

/-- gemmlowp's product of two fixed-point numbers. -/
def times (a b : Int) : Int := (a * b + 1073741824) >>> 31

inductive Rule
  | exact
  | roundTwice (multiplier : Int) (shift : Nat)
  /-- The sum is `256·i + j`, for the places of two codes in two tables. -/
  | added (multiplier : Int) (shift left right : Nat)
  /-- `(sum + before)·factor + after` in binary32. The last two count in steps of `2^-shift`. -/
  | inBinary32 (before factor after : Int) (shift : Nat) (zero : Int)
  | average (count : Nat) (zero : Int)
  | table (codes : Nat) (first : Int)
  | interpolated (values : Nat) (isTanh : Bool) (factor : Int) (shift : Nat)
  /-- A softmax among these variables. The table has the exponential of each distance from the highest. -/
  | fixedSoftmax (powers : Nat) (scores : List Nat)
  | floatSoftmax (powers : Nat) (scores : List Nat)

/-- The C library's `exp` is not known to the last bit, so `side` is -1 for the least code and 1 for the greatest. -/
def Rule.apply (rule : Rule) (tables : Array (Array Int)) (codes : Array Int) (side sum : Int) : Int :=
  let read (table : Nat) (i : Int) := tables[table]![min i.toNat (tables[table]!.size - 1)]!
  let power (table) (scores : List Nat) (score : Int) := read table (scores.foldl (max · codes[·]!) score - score)
  match rule with
  | exact => sum
  | roundTwice multiplier shift => shifted (times sum multiplier) shift
  | added multiplier shift left right => shifted (times (read left (sum / 256) + read right (sum % 256)) multiplier) shift
  | inBinary32 before factor after shift zero => shiftedEven (single (single (single (sum + before) * factor) + after)) shift - zero
  | average count zero => let total := sum + count * zero; total.sign * ((total.natAbs + count / 2) / count : Nat) - zero
  | table codes first => read codes (sum - first)
  | interpolated values isTanh factor shift =>
    let x := (max (-32768) (min 32767 sum) * factor + 2 ^ shift / 2) >>> shift
    let step : Int := if isTanh then 256 else 512
    let place := x.natAbs / step
    let y := read values place * step + x.natAbs % step * (read values (place + 1) - read values place)
    if isTanh then let y := (if place < 255 then y else 0xFFFF00) - 2 ^ 23; (if x < 0 then 127 - y else y + 128) / 256
    else let y := if place < 255 then y else 0x7FFF * 1024; (if x < 0 then 2 ^ 25 + 511 - y else y + 512) / 1024
  | fixedSoftmax powers scores =>
    let total := (scores.map fun j => shifted (power powers scores codes[j]!) 12).sum
    let bits := total.natAbs.log2 + 1
    let half := total <<< (32 - bits) / 2
    let twice := (3).repeat (fun y => y + 4 * times y (2 ^ 29 - times half y)) (1515870810 + times half (-1010580540))
    shifted (times (min (2 * twice) (2 ^ 31 - 1)) (power powers scores sum)) (bits + 3)
  | floatSoftmax powers scores =>
    let total := (scores.map fun j => power powers scores codes[j]!).sum
    (512 * power powers scores sum * (2 ^ 24 + side * (scores.length + 12)) / (2 ^ 24 * total) + 1) / 2

/-- The rule's code for `sum of weight * variable + sum of variable * variable + bias`, between two ends. -/
structure Instruction where
  terms : List (Nat × Int)
  pairs : List (Nat × Nat)
  bias : Int
  rule : Rule
  (least greatest : Int)

structure Program where
  tables : Array (Array Int)
  /-- For each input, what it is multiplied by, and its least and greatest code. -/
  inputs : List (Rat × Int × Int)
  instructions : List Instruction
  /-- For each output, its variable and its step, which is `mantissa / 2^shift`. -/
  outputs : List (Nat × Int × Nat)

/-- The codes of all variables: those of the inputs, and then one for each instruction. -/
def Program.run (p : Program) (side : Int) (inputs : List Int) : Array Int :=
  p.instructions.foldl (init := inputs.toArray) fun codes i =>
    let products := i.pairs.foldl (fun sum t => sum + codes[t.1]! * codes[t.2]!) i.bias
    let sum := i.terms.foldl (fun sum t => sum + t.2 * codes[t.1]!) products
    codes.push (max i.least (min i.greatest (i.rule.apply p.tables codes side sum)))

/-- The input and its product are each rounded to binary32, and then to a whole number. Ties may go either way. -/
def Quantises (input : Rat × Int × Int) (x : R) (code : Int) : Prop :=
  ∃ (y z : Float32) (n : Int), IsNearest x y ∧ IsNearest (toRat y * input.1) z ∧ (toRat z - n).abs ≤ 1 / 2 ∧
    code = max input.2.1 (min input.2.2 n)

def dequantised (output : Nat × Int × Nat) (code : Int) : Rat := mkRat (single (code * output.2.1)) (2 ^ output.2.2)

/-- In any ordered field, no input is vast, and no unsafe case occurs at any point of any region. -/
def Program.Holds (p : Program) (regions : List Region) : Prop :=
  ∀ (R : Type) [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R],
  ∀ region ∈ regions, ∀ x : List R, region.Contains x →
    x.length = p.inputs.length ∧ (∀ v ∈ x, magnitude v ≤ ofRat (2 ^ 60)) ∧
    ∀ codes, Pointwise (fun (input, v) => Quantises input v) (p.inputs.zip x) codes → ∀ y : List R,
    Pointwise (fun o v => ∃ code, (p.run (-1) codes)[o.1]! ≤ code ∧ code ≤ (p.run 1 codes)[o.1]! ∧ v = ofRat (dequantised o code)) p.outputs y →
    ∀ case ∈ region.unsafeCases, ¬ ∀ row ∈ case, row.Met x y

end Netproof
