import Netproof.Compiled.Lines
/-!
The compiled checker. It can return only with a proof of the claim, so its type is its soundness.

It holds the cells on the path to the current one, and at most a window of steps that other threads
have not finished.
-/
namespace Netproof

/-- Lines, with what has to come out true of each. -/
abbrev Awaited := List (Nat × Task Bool)

def Awaited.Pass (awaited : Awaited) : Prop := ∀ line ∈ awaited, line.2.get

def Awaited.wait (awaited : Awaited) : IO (PLift awaited.Pass) :=
  match found : awaited.reverse.find? (!·.2.get) with
  | some (number, _) => rejectLine number "does not refute its case"
  | none => pure ⟨fun line member => by simpa using List.find?_eq_none.1 found line (List.mem_reverse.2 member)⟩

/-- In bytes of the proof. -/
def window : Nat := 200000

def System.follow (s : System) (plan : Plan) (stages : Array Stage) (lines : Lines) (checker : Checker)
    (isParallel : Bool) (same : checker = s.checker plan.quick plan.careful isParallel) :
    (fuel : Nat) → (cells : List Pending) → (awaited : Awaited) → (load : Nat) →
    (awaited.Pass → s.Closes plan.quick plan.careful cells → s.Safe) → IO (PLift s.Safe)
  | 0, _, _, _, _ => throw (.userError "the proof has no end")
  | fuel + 1, cells, awaited, load, enough => do
    if empty : cells.isEmpty then
      return ⟨enough (← awaited.wait).down (List.isEmpty_iff.1 empty ▸ closes_nil)⟩
    else if load > window then
      let ⟨passed⟩ ← awaited.wait
      s.follow plan stages lines checker isParallel same fuel cells [] 0 fun _ => enough passed
    else
      let (order, number, length) ← lines.take
      let after := checker.step cells (Order.expand stages order)
      s.follow plan stages lines checker isParallel same fuel after.1 ((number, after.2) :: awaited) (load + length)
        fun passed closes => enough (fun _ member => passed _ (.tail _ member))
          (by subst same; exact step_sound (passed _ (.head _)) closes)

def confirmParts (arithmetics : List Bool) (lines : Lines) (isParallel : Bool) :
    (parts : List Claim) → IO (PLift (∀ part ∈ parts, ∀ rounds ∈ arithmetics, part.Holds rounds))
  | [] => pure ⟨nofun⟩
  | part :: rest => do
    let ((plan : Plan), number, _) ← lines.take
    let ⟨covers⟩ : PLift (arithmetics.all plan.grain.covers) ←
      if covers : arithmetics.all plan.grain.covers then pure ⟨covers⟩ else rejectLine number "is for another arithmetic"
    match found : part.system plan with
    | none => rejectLine number (if part matches .integer .. then "does not refute its cases at every code" else "does not suit the claim")
    | some s =>
      let ⟨safe⟩ ← s.follow plan plan.stages.toArray lines _ isParallel rfl (2 ^ 62) [s.start] [] 0 fun _ => System.safe_of_closes
      let ⟨later⟩ ← confirmParts arithmetics lines isParallel rest
      return ⟨List.forall_mem_cons.2 ⟨fun rounds is => Claim.holds found safe (List.all_eq_true.1 covers rounds is), later⟩⟩

/-- A proof starts by naming its arithmetics: `false` for the reals, and `true` for binary32 or an integer model's own. -/
def confirm (claim : Claim) (proof : IO.FS.Stream) (isParallel : Bool) :
    IO { arithmetics : List Bool // ∀ rounds ∈ arithmetics, claim.Holds rounds } := do
  let lines : Lines := ⟨proof, ← IO.mkRef 0⟩
  let (arithmetics, _) ← lines.take
  let ⟨parts⟩ ← confirmParts arithmetics lines isParallel claim.parts
  return ⟨arithmetics, fun rounds is => Claim.holds_of_parts (parts · · rounds is)⟩

end Netproof
