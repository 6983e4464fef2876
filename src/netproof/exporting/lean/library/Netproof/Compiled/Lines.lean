import Netproof.Statement.Text
import Netproof.Soundness.Plans
/-! Reading a proof, which has a value on each line. A misreading can only make it fail. -/
namespace Netproof

instance : Readable Hint := ⟨do match ← word with
  | "chord" => pure .chord | "left" => pure .left | "right" => pure .right | "stop" => pure .stop
  | "smooth" => return .smooth (← next) (← next)
  | _ => failure⟩

instance : Readable Choice := ⟨return ⟨← next, ← next, ← next⟩⟩
instance : Readable Multipliers := ⟨return ⟨← next, ← next, ← next⟩⟩

instance : Readable Change := ⟨do match ← word with
  | "renew" => return .renew (← next) (← next) (← next)
  | "confine" => return .confine (← next)
  | "narrow" => return .narrow (← next) (← next) (← next) (← next)
  | "sector" => return .sector (← next) (← next) (← next) (← next) (← next)
  | _ => failure⟩

instance : Readable Step := ⟨do match ← word with
  | "change" => return .change (← next)
  | "split" => return .split (← next) (← next) (← next) (← next)
  | "focus" => return .focus (← next)
  | "assume" => return .assume (← next) (← next)
  | "refute" => return .refute (← next) (← next) (← next) (← next)
  | "exhaust" => return .exhaust (← next) (← next)
  | "done" => pure .done
  | _ => failure⟩

instance : Readable Visit := ⟨return ⟨← next, ← next, ← next, ← next⟩⟩
instance : Readable Stage := ⟨return ⟨← next, ← next, ← next, ← next, ← next⟩⟩
instance : Readable Precision := ⟨return ⟨← next, ← next, ← next, ⟨← next, ← next, ← next⟩, ← next, ← next⟩⟩

instance : Readable Origin := ⟨do match ← word with
  | "exact" => return .exact (← next) (← next)
  | "copy" => return .copy (← next) (← next) (← next) (← next)
  | _ => failure⟩

instance : Readable Derived := ⟨return ⟨← next, ← next⟩⟩
instance : Readable Derivation := ⟨return ⟨← next, ← next, ← next⟩⟩
instance : Readable Plan := ⟨return ⟨⟨← next, ← next, ← next, ← next⟩, ← next, ← next, ← next, ← next, ← next, ← next, ← next⟩⟩

instance : Readable Order := ⟨do match ← word with
  | "step" => return .step (← next)
  | "visit" => return .visit (← next)
  | _ => failure⟩

structure Lines where
  stream : IO.FS.Stream
  count : IO.Ref Nat

def rejectLine {α : Type} (number : Nat) (fault : String) : IO α := throw (.userError s!"line {number} {fault}")

/-- The value on the next line, its number and its length. -/
def Lines.take {α : Type} [Readable α] (lines : Lines) : IO (α × Nat × Nat) := do
  let text ← lines.stream.getLine
  let number ← lines.count.modifyGet fun n => (n + 1, n + 1)
  match parse next text with
  | some value => return (value, number, text.utf8ByteSize)
  | none => rejectLine number (if text.isEmpty then "is missing" else "is malformed")

end Netproof
