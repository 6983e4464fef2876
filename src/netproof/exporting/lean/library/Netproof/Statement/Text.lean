import Netproof.Statement.Claim
/-!
How the compiled checker reads a claim. Values are words between spaces.

A structure is its fields in order, a constructor is its name and its arguments, and a list is its
length and its items.
-/
namespace Netproof

abbrev Reader := StateT (List String) Option

class Readable (α : Type) where
  next : Reader α
export Readable (next)

def word : Reader String
  | [] => none
  | first :: rest => some (first, rest)

/-- All of the text, and nothing else. -/
def parse {α : Type} (reader : Reader α) (text : String) : Option α := do
  let words := (text.split Char.isWhitespace).toStringList.filter (!·.isEmpty)
  let (value, []) ← reader words | none
  value

instance : Readable Nat := ⟨do (← word).toNat?⟩
instance : Readable Int := ⟨do (← word).toInt?⟩
instance : Readable Rat := ⟨do match (← word).splitOn "/" with
  | [whole] => return Rat.ofInt (← whole.toInt?)
  | [top, bottom] => return mkRat (← top.toInt?) (← bottom.toNat?)
  | _ => failure⟩
instance : Readable Bool := ⟨do match ← word with | "true" => pure true | "false" => pure false | _ => failure⟩

section
variable {α β : Type} [Readable α] [Readable β]
instance : Readable (α × β) := ⟨return (← next, ← next)⟩
instance : Readable (Option α) := ⟨do match ← word with | "some" => return some (← next) | "none" => pure none | _ => failure⟩

def items : (count : Nat) → (read : List α) → List String → Option (List α × List String)
  | 0, read, words => some (read.reverse, words)
  | count + 1, read, words => (next words).bind fun (item, rest) => items count (item :: read) rest

instance : Readable (List α) := ⟨do items (← next) []⟩
instance : Readable (Array α) := ⟨List.toArray <$> next⟩
end

instance : Readable Activation := ⟨do match ← word with
  | "identity" => pure .identity
  | "relu" => pure .relu
  | "leakyRelu" => return .leakyRelu (← next)
  | "abs" => pure .abs
  | "clip" => return .clip (← next) (← next)
  | "divide" => return .divide (← next)
  | "standardise" => return .standardise (← next) (← next)
  | _ => failure⟩

instance : Readable Rule := ⟨do match ← word with
  | "exact" => pure .exact
  | "roundTwice" => return .roundTwice (← next) (← next)
  | "added" => return .added (← next) (← next) (← next) (← next)
  | "inBinary32" => return .inBinary32 (← next) (← next) (← next) (← next) (← next)
  | "average" => return .average (← next) (← next)
  | "table" => return .table (← next) (← next)
  | "interpolated" => return .interpolated (← next) (← next) (← next) (← next)
  | "fixedSoftmax" => return .fixedSoftmax (← next) (← next)
  | "floatSoftmax" => return .floatSoftmax (← next) (← next)
  | _ => failure⟩

instance : Readable Format := ⟨return ⟨← next, ← next⟩⟩
instance : Readable Neuron := ⟨return ⟨← next, ← next, ← next, ← next⟩⟩
instance : Readable Curve := ⟨do Curve.named (← word) (← next)⟩
instance : Readable Gate := ⟨return ⟨← next, ← next, ← next, ← next, ← next⟩⟩
instance : Readable Row := ⟨return ⟨← next, ← next, ← next, ← next⟩⟩
instance : Readable Region := ⟨return ⟨← next, ← next, ← next, ← next, ← next, ← next, ← next⟩⟩
instance : Readable Loop.Claim := ⟨return ⟨← next, ← next, ← next, ← next, ← next, ← next, ← next⟩⟩
instance : Readable Instruction := ⟨return ⟨← next, ← next, ← next, ← next, ← next, ← next⟩⟩
instance : Readable Program := ⟨return ⟨← next, ← next, ← next, ← next⟩⟩
instance : Readable Part := ⟨do match ← word with
  | "gates" => return .gates (← next)
  | "run" => return .run (← next) (← next)
  | _ => failure⟩

/-- A graph starts with the models that it runs. -/
instance : Readable Graph := ⟨return .of (← next) (← next) (← next) (← next) (← next) (← next)⟩

instance : Readable Claim := ⟨do match ← word with
  | "network" => return .network ⟨← next, ← next, ← next, ← next⟩ (← next)
  | "graph" => return .graph (← next) (← next)
  | "loop" => return .loop ⟨← next, ← next, ← next⟩ (← next)
  | "integer" => return .integer (← next) (← next) (← next)
  | _ => failure⟩

end Netproof
