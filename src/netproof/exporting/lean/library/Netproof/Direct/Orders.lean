import Netproof.Direct.Steps
/-! A short way to write steps that go over whole layers. Any expansion would be sound. -/
namespace Netproof

/-- The inputs, or a layer. `after` follows each renewal of it. -/
structure Stage where
  (first count : Nat)
  (plain steep : Hint)
  after : List Change

/-- Renew a stage, with new hints if the steep units are given. The rule bounds some units too. -/
structure Visit where
  stage : Nat
  steep : Option (List Nat)
  stop : Nat
  rebound : List Nat

inductive Order
  | step (step : Step)
  | visit (visits : List Visit)

/-- Renew `count` units from `i` on. Both lists rise, so one pass finds each unit in them. -/
def renewals (plain steep : Option Hint) (stop : Option Nat) : (count i : Nat) → (steeps rebound : List Nat) → Array Change → Array Change
  | 0, _, _, _, done => done
  | count + 1, i, steeps, rebound, done =>
    let (isSteep, isBounded) := (steeps.head?.any (· == i), rebound.head?.any (· == i))
    renewals plain steep stop count (i + 1) (if isSteep then steeps.tail else steeps) (if isBounded then rebound.tail else rebound)
      (done.push (.renew i (if isSteep then steep else plain) (if isBounded then stop else none)))

def Visit.changes (v : Visit) (done : Array Change) (s : Stage) : Array Change :=
  let hint (own : Hint) := v.steep.map fun _ => own
  renewals (hint s.plain) (hint s.steep) v.stop s.count s.first (v.steep.getD []) v.rebound done ++ s.after

def Order.expand (stages : Array Stage) : Order → Step
  | .step s => s
  | .visit visits => .change (visits.foldl (fun done v => match stages[v.stage]? with | some s => v.changes done s | none => done) #[]).toList

end Netproof
