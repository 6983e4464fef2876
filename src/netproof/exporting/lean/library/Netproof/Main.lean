import Netproof.Compiled.Confirm
/-! `confirm CLAIM PROOF...` names each statement about the claim that it has a proof of. It fails unless every proof gives one. -/
open Netproof

def main (arguments : List String) : IO Unit := do
  let file :: proofs@(_ :: _) := arguments | throw (.userError "usage: confirm CLAIM PROOF...")
  let some (claim : Claim) := parse next (← IO.FS.readFile file) | throw (.userError s!"{file} is malformed")
  let isParallel := (← IO.getEnv "LEAN_NUM_THREADS") != some "1"
  for proof in proofs do
    let proved : { arithmetics : List Bool // ∀ rounds ∈ arithmetics, claim.Holds rounds } ←
      confirm claim (.ofHandle (← IO.FS.Handle.mk proof .read)) isParallel
    if proved.val.isEmpty then throw (.userError s!"{proof} proves nothing")
    for rounds in proved.val do IO.println (if rounds then "Claim.holds_in_float32" else "Claim.holds_exactly")
