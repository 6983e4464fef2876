import Netproof.Packed.Translation
/-! How a run of the network becomes an execution of its nodes, in either arithmetic. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]
variable {α β : Type}

theorem Format.unit_pos (f : Format) : (0 : R) < (f.unit : R) := nat_pos (Nat.two_pow_pos _)

theorem Format.term_weight (f : Format) (p w) : (f.term p w).weight = (f.unit : R) * ofRat (f.value w) := by
  have size : f.size w = if w / 2 ^ f.fractionBits % 2 ^ f.exponentBits = 0 then w % 2 ^ f.fractionBits
      else (2 ^ f.fractionBits + w % 2 ^ f.fractionBits) *
        2 ^ (w / 2 ^ f.fractionBits % 2 ^ f.exponentBits - 1) := by
    show (2 ^ f.fractionBits * (w / 2 ^ f.fractionBits % 2 ^ f.exponentBits -
      (w / 2 ^ f.fractionBits % 2 ^ f.exponentBits - 1)) + w % 2 ^ f.fractionBits) <<<
      (w / 2 ^ f.fractionBits % 2 ^ f.exponentBits - 1) = _
    cases w / 2 ^ f.fractionBits % 2 ^ f.exponentBits <;> simp [Nat.shiftLeft_eq]
  have sign : (f.term p w).negative ↔ ¬ w < 2 ^ (f.exponentBits + f.fractionBits) := by simp [Format.term]
  simp only [Format.value, ← size, Term.weight, sign, ite_not, ofRat_div, ofRat_nat,
    apply_ite (ofRat (R := R)),
    ofRat_neg]
  rw [CommSemiring.mul_comm, Field.div_mul_cancel (Preorder.ne_of_gt f.unit_pos)]; rfl

/-- Values as the checker has them: on the grid, the latest first. -/
def onGrid (s : Scale) (values : List R) : List R := (values.map ((s.grid : R) * ·)).reverse

theorem onGrid_get (s : Scale) {values : List R} {index} (inRange : index < values.length) :
    position values.length index < (onGrid s values).length ∧
      (onGrid s values).getD (position values.length index) 0 = s.grid * values.getD index 0 := by
  have : values.length - 1 - index < values.length := by omega
  have back : values.length - 1 - (values.length - 1 - index) = index := by omega
  simp [onGrid, position, this, back, inRange]

/-- A sum over the terms of a node is a sum over the operands of its neuron. -/
theorem Neuron.total_terms (n : Neuron) (f : Format) (s : Scale) (value : α → R) (values : List α) (zero : α)
    (reads : ∀ index ∈ n.reads, index < values.length) :
    let terms := f.terms values.length n.weights n.reads
    InRange terms (onGrid s (values.map value)).length ∧ ∀ (F : Term → R → R) (G : Word → R → R),
      (∀ p w h, F (f.term p w) (s.grid * h) = G w h) →
      total (fun t => F t ((onGrid s (values.map value)).getD t.position 0)) terms =
        total (fun operand => G operand.1 (value operand.2)) (n.operands values zero) := by
  obtain ⟨indices, activation, bias, weights⟩ := n
  induction weights generalizing indices with
  | nil => exact ⟨nofun, fun _ _ _ => rfl⟩
  | cons w weights ih =>
    cases indices with
    | nil => exact ⟨nofun, fun _ _ _ => rfl⟩
    | cons index indices =>
      obtain ⟨first, rest⟩ := List.forall_mem_cons.1 reads
      obtain ⟨inRange, sums⟩ := ih indices rest
      obtain ⟨valid, found⟩ := onGrid_get s (values := values.map value) (index := index) (by simpa)
      rw [List.length_map] at valid found
      refine ⟨List.forall_mem_cons.2 ⟨valid, inRange⟩, fun F G same => ?_⟩
      refine congr (congrArg _ ((congrArg _ found).trans ((same _ _ _).trans ?_))) (sums F G same)
      simp [first]

/-- The exact sum of a neuron, where `value` reads the earlier values. -/
def Neuron.sum (n : Neuron) (f : Format) (value : α → R) (values : List α) (zero : α) : R :=
  total (fun operand => ofRat (f.value operand.1) * value operand.2) (n.operands values zero) +
    ofRat (f.value n.bias)

theorem Neuron.node_bias (n : Neuron) (f rounding grid count) :
    ((n.node f rounding grid count).bias : R) = (grid : R) * (f.unit * ofRat (f.value n.bias)) := by
  rw [← f.term_weight 0]
  simp only [Neuron.node, Term.weight]; split <;> push_casts <;> grind only

/-- `values` are those of a run so far, and `executed` is the same run as the checker sees it. -/
structure Tracks (s : Scale) (value : α → R) (finite : α → Prop) (values : List α)
    (executed : List (Value R)) : Prop where
  heights : heights executed = onGrid s (values.map value)
  execution : Execution s executed
  finite : (∀ v ∈ executed, v.finite) ↔ ∀ a ∈ values, finite a

variable {s : Scale} {value : α → R} {finite : α → Prop} {values : List α} {executed : List (Value R)}

theorem Tracks.push (tracks : Tracks s value finite values executed) {a node z}
    (follows : Value.Follows ⟨node, z, s.grid * value a, finite a⟩ s executed) :
    Tracks s value finite (values ++ [a]) (⟨node, z, s.grid * value a, finite a⟩ :: executed) where
  heights := by simpa [Netproof.heights, onGrid] using tracks.heights
  execution := ⟨follows, tracks.execution⟩
  finite := by
    simp only [List.forall_mem_cons, List.forall_mem_append, tracks.finite]
    simp [and_comm]

def InputRange.Contains (range : InputRange) (s : Scale) (x : R) : Prop :=
  (range.lower : R) ≤ s.grid * x ∧ s.grid * x ≤ (range.upper : R)

theorem Tracks.inputs (tracks : Tracks s value finite values executed) {ranges inputs}
    (inside : Pointwise (fun (range : InputRange) a => finite a ∧ range.Contains s (value a)) ranges inputs) :
    ∃ extended, Tracks s value finite (values ++ inputs) extended ∧
      extended.map (·.node) = (ranges.map (·.node s)).reverse ++ executed.map (·.node) := by
  induction inside generalizing values executed with
  | nil => exact ⟨executed, by simpa, rfl⟩
  | @cons range a _ _ first _ ih =>
    have follows : Value.Follows ⟨range.node s, s.grid * value a, s.grid * value a, finite a⟩ s executed := by
      refine ⟨nofun, fun _ slack afforded => ⟨?_, fun _ => ⟨first.1, rfl⟩⟩⟩
      simp only [InputRange.node, Node.Affords, Value.error, linear, total] at afforded ⊢
      generalize s.unit * (range.lower + range.upper) / 2 = centre at *
      have above := int_le (R := R) (show s.unit * range.upper - centre ≤ slack by omega)
      have below := int_le (R := R) (show centre - s.unit * range.lower ≤ slack by omega)
      have := scale_le (nat_nonneg s.unit) first.2.1; have := scale_le (nat_nonneg s.unit) first.2.2
      push_casts at above below
      clear ih afforded; rw [magnitude_le]; grind only
    obtain ⟨extended, tracks, nodes⟩ := ih (tracks.push follows)
    exact ⟨extended, by simpa using tracks, by simpa using nodes⟩

theorem Tracks.nil : Tracks s value finite [] [] := ⟨rfl, trivial, by simp⟩

/-- A neuron's value follows if its sum `z` is within the budget and its activation fits its shape. -/
theorem Tracks.neuron (tracks : Tracks s value finite values executed) {f : Format} {rounding} {n : Neuron}
    (unit : s.unit = f.unit) (grid : 0 < s.grid) (reads : ∀ index ∈ n.reads, index < values.length)
    (zero a : α) (z : R)
    (step : (∀ a ∈ values, finite a) → ∀ slack,
      (n.node f rounding s.grid values.length).Affords s (onGrid s (values.map value)) slack →
      magnitude (f.unit * s.grid * (z - n.sum f value values zero)) ≤ slack ∧
      ((n.activation.shape f rounding).Allows z →
        finite a ∧ (n.activation.shape f rounding).Relates z (value a))) :
    Value.Follows ⟨n.node f rounding s.grid values.length, s.grid * z, s.grid * value a, finite a⟩
      s executed := by
  obtain ⟨inRange, sums⟩ := n.total_terms f s value values zero reads
  refine ⟨tracks.heights ▸ inRange, fun allFinite slack afforded => ?_⟩
  obtain ⟨error, related⟩ := step (tracks.finite.1 allFinite) slack (tracks.heights ▸ afforded)
  have positive : (0 : R) < ofRat (@Nat.cast Rat Rat.instNatCast s.grid) := by
    rw [ofRat_nat]; exact nat_pos grid
  have products : linear (n.node f rounding s.grid values.length).terms (onGrid s (values.map value)) = _ :=
    (sums (·.weight * ·) (fun w h => f.unit * s.grid * (ofRat (f.value w) * h))
      fun p w h => by simp only [f.term_weight]; clear step sums related; grind only).trans
      (total_scale _ _ _)
  refine ⟨cast (congrArg (magnitude · ≤ _) ?_) error, fun allowed => ?_⟩
  · simp only [Value.error, tracks.heights, products, Neuron.node_bias, unit, Neuron.sum]
    clear step sums related error products; grind only
  · rw [← ofRat_nat] at allowed ⊢
    exact (related (Shape.allows_of_scaled positive allowed)).imp_right (·.scaled positive)

theorem Neuron.wellFormed_iff {n : Neuron} {f rounding count} : n.wellFormed f rounding count ↔
    (∀ index ∈ n.reads, index < count) ∧ n.activation.usable f rounding ∧
      (rounding → (∀ w ∈ n.weights, finiteWord w) ∧ finiteWord n.bias ∧ n.activation.finite) := by
  cases rounding <;> simp [Neuron.wellFormed, every_iff, and_assoc, Nat.lt_iff_add_one_le]

end Netproof
