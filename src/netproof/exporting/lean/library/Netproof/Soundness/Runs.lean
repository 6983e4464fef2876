import Netproof.Soundness.Loops
/-! A graph or a loop that the checker accepts has a run at every rational point, so its theorem is not empty. -/
namespace Netproof

def Graph.isOrdered (graph : Graph) : Bool := graph.gates.zipIdx.all fun (g, k) =>
  g.wellFormed && g.terms.all (·.1 < graph.inputs + k) && g.pairs.all fun p => p.1 < graph.inputs + k && p.2 < graph.inputs + k

theorem Graph.exists_values {graph : Graph} (ordered : graph.isOrdered) (rounds) (x : Nat → Rat) :
    ∃ h, graph.Computes rounds h ∧ ∀ i < graph.inputs, h i = x i := by
  have each (k) (valid : k < graph.gates.length) :=
    List.all_eq_true.1 ordered (graph.gates[k], k) (List.mem_zipIdx_iff_getElem?.2 (by simp [valid]))
  simp only [Gate.wellFormed, Bool.and_eq_true, List.all_eq_true, decide_eq_true_eq] at each
  suffices ∀ count ≤ graph.gates.length, ∃ h : Nat → Rat, (∀ i < graph.inputs, h i = x i) ∧ ∀ k (valid : k < graph.gates.length), k < count →
      graph.gates[k].curve.operation.Gives (total id (graph.gates[k].summands h)) (h (graph.inputs + k)) from
    (this _ (Nat.le_refl _)).imp fun h found => ⟨fun k valid => .inl (found.2 k valid valid), found.1⟩
  intro count enough
  induction count with
  | zero => exact ⟨x, fun _ _ => rfl, nofun⟩
  | succ last ih =>
    obtain ⟨h, given, computed⟩ := ih (by omega)
    obtain ⟨value, gives⟩ := Operation.gives_some (each last enough).1.1.1 (total id (graph.gates[last].summands h))
    refine ⟨fun i => if i = graph.inputs + last then value else h i, fun i valid => (if_neg (by omega)).trans (given i valid), fun k valid early => ?_⟩
    rw [show graph.gates[k].summands _ = graph.gates[k].summands h by
      simp only [Gate.summands]; congr 2
      · exact List.map_congr_left fun t is => by have := (each k valid).1.2 t is; rw [if_neg (by omega)]
      · exact List.map_congr_left fun p is => by have := (each k valid).2 p is; rw [if_neg (by omega), if_neg (by omega)]]
    by_cases same : k = last
    · subst same; simpa using gives
    · simpa [same] using computed k valid (by omega)

/-- The squared distances from a rational to the floats are multiples of one number, so one of them is the least. -/
theorem exists_nearest (x : Rat) : ∃ y, IsNearest x y := by
  unfold IsNearest; split
  · exact ⟨float 0x7f800000, by decide +kernel⟩
  have positive := Rat.mul_pos (Rat.natCast_pos.2 x.den_pos) (pow2_pos 149)
  have whole {y : Float32} (finite : y.isFinite) : ∃ n : Nat, x.den * pow2 149 * (x.den * pow2 149) * (toRat y - x) ^ 2 = n := by
    obtain ⟨m, e, value, -, -, least⟩ := representable finite
    obtain ⟨k, multiple⟩ := pow2_multiple (show 0 ≤ e + 149 by omega); obtain ⟨j, power⟩ := pow2_multiple (show (0 : Int) ≤ 149 by omega)
    have fraction : (x.den : Rat) * x = x.num := by simpa only [ofRat_self] using den_mul_ofRat (R := Rat) x
    rw [pow2_add, show pow2 0 = 1 from rfl] at multiple; rw [show pow2 0 = 1 from rfl] at power
    refine ⟨(x.den * m * k - x.num * j).natAbs * (x.den * m * k - x.num * j).natAbs, ?_⟩
    rw [← Rat.intCast_natCast (_ * _), Int.natAbs_mul_self, value]; simp only [Rat.intCast_mul, Rat.intCast_sub, Rat.intCast_natCast]
    rw [← fraction, ← Rat.mul_one k, ← multiple, ← Rat.mul_one j, ← power]
    generalize pow2 149 = unit, (x.den : Rat) = den; clear fraction multiple power value positive ‹¬ _›; grind only
  obtain ⟨n, far⟩ := whole zero_spec.1; have finite := zero_spec.1
  generalize float 0 = y at far finite
  induction n using Nat.strongRecOn generalizing y with
  | _ n ih =>
    by_cases closest : IsClosest x y
    · exact ⟨y, closest⟩
    simp only [IsClosest, finite, true_and, ofRat_self, Classical.not_forall, Rat.not_le] at closest
    obtain ⟨other, finite, nearer⟩ := closest
    obtain ⟨m, near⟩ := whole finite
    exact ih m (Rat.natCast_lt_natCast.1 (near ▸ far ▸ scale_lt (Rat.mul_pos positive positive) nearer)) other near finite

theorem Graph.exists_run {graph : Graph} (ordered : graph.isOrdered) (rounds : Bool) (x : List Rat) : ∃ h, graph.Runs rounds x h := by
  obtain ⟨h, computes, given⟩ := graph.exists_values ordered rounds fun i =>
    if rounds ∧ graph.roundsInputs then ofRat (toRat (exists_nearest (x.getD i 0)).choose) else x.getD i 0
  refine ⟨h, computes, fun i valid => ?_⟩
  rw [given i valid]; split
  · exact ⟨_, (exists_nearest _).choose_spec, rfl⟩
  · rfl

/-- From any state, under any disturbances that are allowed. -/
theorem Loop.exists_run {loop : Loop} (ordered : loop.step.isOrdered ∧ loop.move.isOrdered) (states : loop.step.outputs ≤ loop.step.inputs)
    (moves : loop.move.inputs = 2 * loop.step.size) (rounds) (start : Nat → Rat) (pushes : Nat → Nat → Rat)
    (allowed : ∀ t, loop.disturbances.Contains (values (pushes t) loop.step.outputs (loop.step.inputs - loop.step.outputs))) :
    ∃ h m, loop.Runs rounds h m ∧ ∀ i < loop.step.outputs, h 0 i = start i := by
  have step (t) (state : Nat → Rat) := loop.step.exists_values ordered.1 rounds fun i => if i < loop.step.outputs then state i else pushes t i
  let state (t : Nat) : Nat → Rat := t.rec start fun t state i => (step t state).choose (loop.step.size - loop.step.outputs + i)
  let h (t) := (step t (state t)).choose
  have spec (t) : _ ∧ ∀ i < _, h t i = _ := (step t (state t)).choose_spec
  have given (t i) (valid : i < loop.step.outputs) : h t i = state t i := ((spec t).2 i (by omega)).trans (if_pos valid)
  have move (t) := loop.move.exists_values ordered.2 rounds fun j => if j < loop.step.size then h t j else h (t + 1) (j - loop.step.size)
  refine ⟨h, fun t => (move t).choose, fun t => ⟨(spec t).1, (move t).choose_spec.1, cast (congrArg _ ?_) (allowed t), given (t + 1),
    fun j valid => ⟨((move t).choose_spec.2 j (by omega)).trans (if_pos valid), ((move t).choose_spec.2 _ (by omega)).trans ?_⟩⟩, given 0⟩
  · exact List.map_congr_left fun i is => (((spec t).2 _ (by have := List.mem_range.1 is; omega)).trans (if_neg (by omega))).symm
  · rw [if_neg (by omega), Nat.add_sub_cancel_left]

end Netproof
