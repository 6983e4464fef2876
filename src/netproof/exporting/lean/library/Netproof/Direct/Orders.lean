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

/-- Both lists rise, so one pass finds each unit in them. -/
def Visit.changes (v : Visit) (s : Stage) : List Change :=
  let take (i : Nat) (units : List Nat) := if units.head? = some i then (true, units.tail) else (false, units)
  let (_, _, renewals) := (List.range' s.first s.count).foldl (init := (v.steep.getD [], v.rebound, [])) fun (steep, rebound, done) i =>
    let ((isSteep, steep), (isBounded, rebound)) := (take i steep, take i rebound)
    (steep, rebound, .renew i (v.steep.map fun _ => if isSteep then s.steep else s.plain) (if isBounded then some v.stop else none) :: done)
  renewals.reverseAux s.after

def Order.expand (stages : List Stage) : Order → Step
  | .step s => s
  | .visit visits => .change (visits.flatMap fun v => stages[v.stage]?.elim [] v.changes)

end Netproof
