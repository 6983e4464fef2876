import Netproof.Packed.Rows
/-! A safe problem gives the claim in exact arithmetic. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false

section
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

theorem Neuron.exact_eq (n : Neuron) (f) (sqrt : R → R) (values) :
    n.exact f sqrt values = n.activation.exact f sqrt (n.sum f id values 0) := by
  simp only [Neuron.exact, Neuron.sum]; congr 2
  induction n.operands values (0 : R) with
  | nil => rfl
  | cons _ _ ih => exact congrArg _ ih

theorem Tracks.exact {net : Network} {setup : Setup} {sqrt : R → R} (roots : net.Roots sqrt)
    (unit : setup.scale.unit = net.format.unit) (grid : 0 < setup.scale.grid)
    (neurons : List Neuron) (own : ∀ n ∈ neurons, n ∈ net.neurons) {values : List R} {executed}
    (tracks : Tracks setup.scale id (fun _ => True) values executed)
    (wellFormed : wellFormedFrom net.format setup.rounding neurons values.length) :
    ∃ added extended, added.length = neurons.length ∧
      neurons.foldl (fun values n => values ++ [n.exact net.format sqrt values]) values = values ++ added ∧
      Tracks setup.scale id (fun _ => True) (values ++ added) extended ∧
      extended.map (·.node) = addNodes net.format setup neurons values.length (executed.map (·.node)) := by
  induction neurons generalizing values executed with
  | nil => exact ⟨[], executed, rfl, by simp, by simpa, rfl⟩
  | cons n rest ih =>
    obtain ⟨first, later⟩ := Bool.and_eq_true_iff.1 wellFormed
    obtain ⟨reads, usable, -⟩ := Neuron.wellFormed_iff.1 first
    obtain ⟨member, own⟩ := List.forall_mem_cons.1 own
    have follows := tracks.neuron (rounding := setup.rounding) unit grid reads 0
      (n.exact net.format sqrt values) (n.sum net.format id values 0) fun _ slack _ =>
        ⟨by have := nat_nonneg (R := R) slack; clear ih; rw [magnitude_le]; grind only,
          fun _ => ⟨trivial, n.exact_eq _ sqrt values ▸
            Activation.exact_relates usable sqrt (roots n member) _⟩⟩
    obtain ⟨added, extended, length, run, tracks, nodes⟩ :=
      ih own (tracks.push (finite := fun _ => True) follows) (by simpa using later)
    exact ⟨n.exact net.format sqrt values :: added, extended,
      by simpa, by simpa using run, by simpa using tracks,
      by simpa [addNodes] using nodes⟩
end

theorem Setup.holdsExactly (setup : Setup) (net : Network) (region : Region)
    (wellFormed : net.wellFormed setup.rounding) (covers : setup.coversExactly net region)
    (safe : (setup.problem net region).Safe) : HoldsExactly net [region] := by
  intro R _ _ _ _ _ _ sqrt roots same member x contains
  obtain rfl := List.mem_singleton.1 member
  obtain ⟨outputs, wellFormed⟩ := Bool.and_eq_true_iff.1 wellFormed
  obtain ⟨suits, covers⟩ := Bool.and_eq_true_iff.1 covers
  obtain ⟨unit, grid, ranges, box, -⟩ := Setup.suits_iff.1 suits
  obtain ⟨length, inBox⟩ := pointwise_iff.1 contains.1
  have inside : Pointwise (fun (range : InputRange) a => True ∧ range.Contains setup.scale (id a))
      setup.ranges x := by
    refine pointwise_iff.2 ⟨by omega, fun i _ _ => ⟨trivial, ?_⟩⟩
    obtain ⟨above, below⟩ := inBox i (by omega) (by omega)
    have ends := decide_eq_true_iff.1
      (List.all_eq_true.1 covers _ (List.getElem_mem (n := i) (by simp; omega)))
    simp only [List.getElem_zip, ← ofRat_le (R := R), ofRat_mul, ofRat_int, ofRat_nat] at ends
    exact ⟨Std.le_trans ends.1 (scale_le (nat_nonneg _) above),
      Std.le_trans (scale_le (nat_nonneg _) below) ends.2⟩
  obtain ⟨executed, tracks, inputNodes⟩ := (Tracks.nil (finite := fun _ => True)).inputs inside
  have count : x.length = net.inputs := by omega
  obtain ⟨added, extended, more, run, tracks, nodes⟩ :=
    Tracks.exact roots unit grid net.neurons (fun _ => id) (values := x) tracks (count ▸ wellFormed)
  refine Setup.unreached safe suits (decide_eq_true_iff.1 outputs) (by simp [Network.variables, *]) tracks
    (by simpa [Setup.problem, inputNodes, count] using nodes) contains (fun _ => id)
    fun row wellFormed met => ?_
  rw [List.map_id]
  refine Row.Met.nearly (x := x) (run ▸ met) wellFormed fun i valid => ?_
  have nonneg : 0 ≤ setup.inputError i := by
    obtain ⟨above, below⟩ := ((pointwise_iff.1 inside).2 i (by omega) (by omega)).2
    have far := Std.le_trans (magnitude_nonneg _) (magnitude_le_farthest above below)
    rw [← ofRat_ofNat, ofRat_le] at far
    refine roundingError_nonneg (Rat.mul_nonneg (by simpa [ranges, valid] using far) ?_)
    exact Rat.le_of_lt (Rat.inv_pos.2 (Rat.natCast_pos.2 grid))
  have nonneg := (ofRat_le (R := R)).2 nonneg
  rw [show (x ++ added).getD i 0 = x.getD i 0 by simp [List.getElem?_append_left, count, valid],
    AddCommGroup.sub_self, show magnitude (0 : R) = 0 from if_pos (Std.le_refl _)]
  split
  · rwa [ofRat_ofNat] at nonneg
  · exact Std.le_refl _

/-- So `HoldsExactly` says something in `Rat`, of every network that a proof is accepted for. -/
theorem Network.exists_roots {net : Network} {rounding} (wellFormed : net.wellFormed rounding) :
    ∃ sqrt : Rat → Rat, net.Roots sqrt := by
  suffices ∀ neurons count, wellFormedFrom net.format rounding neurons count →
      ∀ n ∈ neurons, n.activation.usable net.format rounding from
    ⟨_, fun n member => Activation.exists_roots (this _ _ (Bool.and_eq_true_iff.1 wellFormed).2 n member)⟩
  intro neurons
  induction neurons with
  | nil => nofun
  | cons _ _ ih =>
    intro count accepted
    obtain ⟨first, later⟩ := Bool.and_eq_true_iff.1 accepted
    exact List.forall_mem_cons.2 ⟨(Neuron.wellFormed_iff.1 first).2.1, ih _ later⟩

end Netproof
