import Netproof.Soundness.Graphs
import Netproof.Curves.RoundedActivations
/-! A network and a region as a system, and both claims from that system's safety. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

def Neuron.equation (n : Neuron) (f : Format) (grain : Grain) : Equation where
  terms := n.weights.zipWith (fun weight index => (index, f.value weight)) n.reads
  bias := f.value n.bias
  noise := 0
  budget := if grain.rounded then some ⟨0, pow2 126⟩ else none
  form := { outline := .shape ((n.activation.shape f grain.rounded).scaled (.ofInt grain.grid))
            ceiling := if grain.rounded then some (.ofInt grain.grid * pow2 126) else none }

def isSingle (q : Rat) : Bool := singleBelow q = q ∧ (singleParts q).1.natAbs ≤ 2 ^ 24

/-- How far the rounding of a margin's subtraction can move it past its constant. -/
def Row.marginError (row : Row) : Rat :=
  if row.margin.isSome ∧ ¬ (row.strict ∧ isSingle row.constant) ∧ row.constant ≠ 0 then roundingError row.constant.abs else 0

def Network.frame (net : Network) (region : Region) (grain : Grain) : Frame :=
  ⟨region, grain.grid, grain.exact, grain.rounded, net.outputs, fun row => if grain.rounded then row.marginError else 0⟩

def Neuron.suits (n : Neuron) (f : Format) (rounded : Bool) : Bool :=
  n.activation.usable f rounded && (!rounded || f = .binary32 && n.weights.all finiteWord && finiteWord n.bias && n.activation.finite)

def Network.system (net : Network) (region : Region) (grain : Grain) : Option System :=
  let (frame, equations) := (net.frame region grain, net.neurons.map (·.equation net.format grain))
  if frame.suits equations ∧ net.neurons.all (·.suits net.format grain.rounded) then some (frame.system equations) else none

variable {net : Network} {region : Region} {grain : Grain} {s : System} {α : Type}

theorem Network.allowance_nonneg (row) : 0 ≤ (net.frame region grain).allowance row := by
  simp only [frame, Row.marginError]; repeat' split
  all_goals first | exact Rat.le_refl | exact roundingError_nonneg Rat.abs_nonneg

/-- Each neuron extends the values so far, in the way that `step` allows. -/
inductive Extends (step : Neuron → List α → α → Prop) : List Neuron → List α → List α → Prop
  | done (values) : Extends step [] values values
  | next {n rest before after a} : step n before a → Extends step rest (before ++ [a]) after → Extends step (n :: rest) before after

theorem Extends.each {step neurons} {before after : List α} (run : Extends step neurons before after) (zero : α) :
    after.length = before.length + neurons.length ∧ after.take before.length = before ∧
      ∀ k (valid : k < neurons.length), step neurons[k] (after.take (before.length + k)) (after.getD (before.length + k) zero) := by
  induction run with
  | done => simp
  | @next n rest before after a first _ ih =>
    obtain ⟨length, start, later⟩ := ih
    have whole := (List.take_append_drop (before ++ [a]).length after).symm
    rw [start] at whole; generalize after.drop _ = tail at whole
    simp only [List.length_append, List.length_singleton, Nat.add_assoc] at length later
    refine ⟨by simp only [List.length_cons]; omega, by simp [whole], fun | 0, _ => by simpa [whole] using first | k + 1, valid => ?_⟩
    simpa [Nat.add_comm 1 k] using later k (by simpa using valid)

theorem Neuron.summands_eq (n : Neuron) (f grain) (value : α → R) (values : List α) (zero : α) {count}
    (reads : ∀ j ∈ (n.equation f grain).reads, j < count) :
    (n.equation f grain).summands (fun j => value (values.getD j zero)) =
      (n.operands (values.take count) zero).map (fun (w, h) => ofRat (f.value w) * value h) ++ [ofRat (f.value n.bias)] := by
  rw [Equation.summands_congr (h' := fun j => value ((values.take count).getD j zero)) fun j is => by simp [reads j is]]
  simp [Equation.summands, equation, operands, List.map_zipWith]

theorem Network.parts (found : net.system region grain = some s) :
    (net.frame region grain).suits (net.neurons.map (·.equation net.format grain)) ∧
    (net.frame region grain).system (net.neurons.map (·.equation net.format grain)) = s ∧ (0 : R) < ofRat (.ofInt grain.grid) ∧
    net.outputs ≤ region.box.length + net.neurons.length ∧
    ∀ k (valid : k < net.neurons.length), net.neurons[k].suits net.format grain.rounded ∧
      ∀ j ∈ (net.neurons[k].equation net.format grain).reads, j < region.box.length + k := by
  obtain ⟨⟨suits, neurons⟩, system⟩ := Option.ite_none_right_eq_some.1 found
  refine ⟨suits, Option.some.inj system, ?_⟩
  simp only [Frame.suits, Bool.and_eq_true, decide_eq_true_eq, List.all_eq_true, List.length_map] at suits neurons
  exact ⟨ofRat_ofNatural (R := R) _ ▸ nat_pos suits.1.1.1.1.1, suits.1.1.1.1.2, fun k valid => ⟨neurons _ (List.getElem_mem _),
    suits.1.2 (net.neurons[k].equation net.format grain, k) (List.mem_zipIdx_iff_getElem?.2 (by simp [valid]))⟩⟩

theorem Network.outputs_eq (value : α → R) (all : List α) (zero : α) (enough : net.outputs ≤ all.length) :
    values (fun j => value (all.getD j zero)) (all.length - net.outputs) net.outputs = (net.outputsOf all).map value := by
  refine List.ext_getElem (by simp [values, outputsOf]; omega) fun i valid _ => ?_
  have : all.length - net.outputs + i < all.length := by simp [values] at valid; omega
  simp [values, outputsOf, this]

theorem Network.holdsExactly (found : net.system region grain = some s) (safe : s.Safe) (covers : grain.exact) : HoldsExactly net [region] := by
  intro R _ _ _ _ _ _ sqrt roots same member x contains case is met
  obtain rfl := List.mem_singleton.1 member
  obtain ⟨suits, rfl, positive, outputs, neurons⟩ := Network.parts (R := R) found
  have run : Extends (fun n before a => a = n.exact net.format sqrt before) net.neurons x
      (net.neurons.foldl (fun values n => values ++ [n.exact net.format sqrt values]) x) := by
    clear contains met; generalize net.neurons = list
    induction list generalizing x with
    | nil => exact .done _
    | cons _ _ ih => exact .next rfl (ih _)
  simp only [Network.exact, Network.run] at met
  generalize net.neurons.foldl _ x = all at run met
  obtain ⟨length, start, each⟩ := run.each 0
  have inputs := (pointwise_iff.1 contains.1).1
  refine (Frame.sound (h := fun j => id (all.getD j 0)) (fine := fun _ => True) suits safe contains
    (fun i (valid : i < same.box.length) => ⟨.inl ⟨covers, ?_⟩, trivial⟩) fun k valid => ?_).2 case is fun row is => ?_
  · rw [← start]; simp [← inputs, valid]
  · have own : k < net.neurons.length := by simpa using valid
    obtain ⟨usable, reads⟩ := neurons k own
    have value := each k own
    rw [← inputs] at value
    refine ⟨total id ((net.neurons[k].equation net.format grain).summands fun j => id (all.getD j 0)), fun _ _ => ?_⟩
    rw [List.getElem_map]
    refine ⟨?_, fun _ => ⟨⟨_, ?_, .inl rfl⟩, fun _ => trivial⟩⟩
    · generalize Equation.summands (R := R) _ _ = summands
      cases rounded : grain.rounded <;> simp only [Equation.Near, Neuron.equation, rounded, Bool.false_eq_true, if_false, if_true]
      · rw [AddCommGroup.sub_self, magnitude_zero]; exact nonneg_ofRat Rat.le_refl
      · exact Sums.exact _ Rat.le_refl _
    have related := fun z => (Activation.exact_relates (Bool.and_eq_true_iff.1 usable).1 sqrt (roots _ (List.getElem_mem own)) z).scaled positive
    rw [Neuron.summands_eq _ _ _ id _ _ reads, total_append, total, total, Semiring.add_zero]
    simp only [ofRat_ofNatural] at related
    simp only [frame, id, value, Neuron.exact]
    refine cast (congrArg (fun sum => Shape.Relates ((grain.grid : R) * (sum + _)) _ _) ?_) (related _)
    generalize List.map _ _ = list; induction list <;> simp only [total, List.foldr, id, *]
  · simp only [frame, List.length_map]
    rw [inputs, ← length, outputs_eq id all 0 (by omega), List.map_id]
    exact (met row is).within (allowance_nonneg (net := net) (region := same) row)

theorem Row.MetAfterSubtracting.within {row : Row} {y : List Float32} (met : row.MetAfterSubtracting y) (x : List R)
    (modest : ∀ v ∈ y, v.isFinite ∧ magnitude (real v : R) ≤ large) : row.Nearly row.marginError x (y.map real) := by
  obtain ⟨i, j, margin, met⟩ := met
  have output (k) : (y.map real).getD k 0 = (real (y.getD k (float 0)) : R) ∧ (y.getD k (float 0)).isFinite ∧
      magnitude (real (y.getD k (float 0)) : R) ≤ large := by
    simp only [List.getD_eq_getElem?_getD, List.getElem?_map]
    cases found : y[k]? with
    | some v => exact ⟨rfl, modest v (List.mem_of_getElem? found)⟩
    | none => exact ⟨real_zero.symm, zero_spec.1, by rw [real, ← ofRat_abs, large, ofRat_le]; decide +kernel⟩
  obtain ⟨first, fa, sizeA⟩ := output i
  obtain ⟨second, fb, sizeB⟩ := output j
  clear output modest
  generalize y.getD i (float 0) = a, y.getD j (float 0) = b at *
  obtain ⟨finite, near, faithful⟩ : (a - b).isFinite ∧ Near (toRat a - toRat b) (toRat (a - b)) ∧ Faithful (toRat a - toRat b) (toRat (a - b)) :=
    (sub_rounds (Netproof.fits fa).1 (Netproof.fits fb).1).packed (abs_le_of_large (R := R) (x := toRat a - toRat b) (by
      rw [magnitude_le] at *; rw [ofRat_sub]; unfold real at sizeA sizeB; clear met first second; grind only))
  have met := met finite
  have below : toRat a - toRat b + (row.constant - row.marginError) ≤ 0 ∧
      (row.strict → toRat a - toRat b + (row.constant - row.marginError) < 0) := by
    have := pow2_pos (-126)
    clear first second sizeA sizeB
    simp only [marginError, margin, Option.isSome_some, true_and]; split
    · simp only [Near, roundingError, Rat.abs] at near ⊢; clear faithful ‹¬ (_ ∧ _) ∧ _›; grind only
    rename_i exact
    by_cases zero : row.constant = 0
    · have := pow2_pos (-149)
      have least := (faithful (pow2 (-149)) ⟨1, -149, by decide +kernel⟩).1; have sign := (faithful 0 ⟨0, 0, by decide +kernel⟩).1
      have gap := (representable fa).gap (representable fb); clear faithful exact near; grind only
    obtain ⟨strict, single⟩ := Decidable.not_not.1 fun other => exact ⟨other, zero⟩
    obtain ⟨same, short⟩ := decide_eq_true_iff.1 single
    have := (faithful _ (OnGrid.neg ⟨_, _, same.symm, short, Int.le_max_right _ _⟩)).1
    rw [if_pos strict] at met; clear faithful same short single near exact; grind only
  simp only [← ofRat_lt (R := R), ← ofRat_le (R := R)] at below
  push_ofRat at below
  obtain ⟨inputs, outputs | outputs⟩ := Row.margin_eq margin <;>
    simp only [Row.Nearly, inputs, outputs, dot, List.foldr, first, second, real] <;>
    push_ofRat <;> clear met near faithful first second sizeA sizeB inputs outputs <;> grind only

theorem Neuron.follows {n : Neuron} {all : List Float32} {i z} (rounded : grain.rounded) (positive : (0 : R) < ofRat (.ofInt grain.grid))
    (suits : n.suits .binary32 true) (reads : ∀ j ∈ (n.equation .binary32 grain).reads, j < i)
    (sums : SumsTo (n.summands (all.take i)) z) (value : all.getD i (float 0) = n.activation.float32 z) :
    (n.equation .binary32 grain).Follows grain.grid (fun j => (real (all.getD j (float 0)) : R))
      (fun j => (all.getD j (float 0)).isFinite ∧ magnitude (real (all.getD j (float 0)) : R) ≤ large) i (real z) := by
  intro fine fits
  simp only [Neuron.suits, Bool.not_true, Bool.false_or, Bool.and_eq_true, List.all_eq_true] at suits
  obtain ⟨usable, ⟨⟨-, weights⟩, bias⟩, words⟩ := suits
  have operands : ∀ operand ∈ n.operands (all.take i) (float 0), finiteWord operand.1 ∧ operand.2.isFinite := by
    intro operand member
    obtain ⟨k, valid, rfl⟩ := List.getElem_of_mem member
    simp only [Neuron.operands, List.length_zipWith] at valid
    have read : n.reads[k]'(by omega) ∈ (n.equation .binary32 grain).reads := by
      simp only [Equation.reads, equation, List.map_nil, List.append_nil]
      exact List.mem_iff_getElem.2 ⟨k, by simpa using valid, by simp⟩
    simp only [Neuron.operands, List.getElem_zipWith]
    exact ⟨weights _ (List.getElem_mem _), by simpa [List.getElem?_take, reads _ read] using (fine _ read).1⟩
  have same : (n.equation .binary32 grain).summands (fun j => (real (all.getD j (float 0)) : R)) = (n.summands (all.take i)).map Summand.value := by
    rw [n.summands_eq _ _ real _ _ reads]
    simp only [Neuron.summands, List.map_append, List.map_map, List.map, Summand.value, real, (float_spec bias).2]; congr 1
    exact List.map_congr_left fun operand is => by simp only [Function.comp, Summand.value, real, (float_spec (operands operand is).1).2]
  rw [same] at fits ⊢
  obtain ⟨k, few, short, light⟩ := fits ⟨0, pow2 126⟩ (by simp [equation, rounded])
  simp only [total_map, Semiring.natCast_zero, Semiring.add_zero] at few light
  have modest : Modest R (n.summands (all.take i)) :=
    ⟨List.forall_mem_append.2 ⟨List.forall_mem_map.2 fun operand is => ⟨(float_spec (operands operand is).1).1, (operands operand is).2⟩,
      List.forall_mem_singleton.2 (float_spec bias).1⟩, Std.le_trans few (Semiring.natCast_eq_ofNat (α := R) 8388608 ▸ nat_le short),
      Std.le_trans (massOf_le few) light⟩
  simp only [Equation.Near, equation, rounded, if_true, Bool.false_eq_true, if_false, value, ← ofRat_ofNatural (R := R) grain.grid]
  refine ⟨sums.sums modest, fun allowed => ?_⟩
  obtain ⟨finite, related⟩ := Activation.float32_relates usable words (sums.bounded modest).1 (Shape.allows_of_scaled positive (allowed.2 _ rfl))
  refine ⟨⟨_, related.scaled positive, .inl rfl⟩, fun small => ⟨finite, ?_⟩⟩
  have := small _ rfl
  rwa [ofRat_mul, magnitude_scale (Preorder.le_of_lt positive), scale_le_iff positive] at this

theorem Network.holdsInFloat32 (found : net.system region grain = some s) (safe : s.Safe) (covers : grain.rounded) :
    HoldsInFloat32 net [region] := by
  intro R _ _ _ _ _ _ same member x contains rounded nearest
  obtain rfl := List.mem_singleton.1 member
  suffices anyOrder : _ from ⟨(anyOrder _ (reference_computes _ _)).2, anyOrder⟩
  intro all computes
  obtain ⟨suits, rfl, positive, outputs, neurons⟩ := Network.parts (R := R) found
  have run : Extends (fun n before a => ∃ z, SumsTo (n.summands before) z ∧ a = n.activation.float32 z) net.neurons rounded all := by
    clear nearest; generalize net.neurons = list at computes
    induction computes with
    | done => exact .done _
    | next sums _ ih => exact .next ⟨_, sums, rfl⟩ ih
  obtain ⟨length, start, each⟩ := run.each (float 0)
  obtain ⟨equallyLong, nearest⟩ := pointwise_iff.1 nearest
  have inputs : same.box.length = rounded.length := (pointwise_iff.1 contains.1).1.trans equallyLong
  have enters (i) (valid : i < same.box.length) : IsNearest (x.getD i 0) (all.getD i (float 0)) := by
    have := nearest i (by omega) (by omega)
    rw [show rounded[i]'(by omega) = (all.take rounded.length).getD i (float 0) by simp [start, show i < rounded.length by omega]] at this
    simpa [List.getElem?_take, show i < rounded.length by omega, show i < x.length by omega] using this
  have given (i) (valid : i < same.box.length) : (all.getD i (float 0)).isFinite ∧ magnitude (real (all.getD i (float 0)) : R) ≤ large :=
    have ⟨closest, _, _, small, _⟩ := Frame.nearest suits contains valid covers (enters i valid)
    ⟨closest.1, by rwa [real, ← ofRat_abs, large, ofRat_le]⟩
  obtain ⟨fine, avoided⟩ := Frame.sound (h := fun j => real (all.getD j (float 0))) suits safe contains
    (fine := fun j => (all.getD j (float 0)).isFinite ∧ magnitude (real (all.getD j (float 0)) : R) ≤ large)
    (fun i valid => ⟨.inr ⟨covers, _, enters i valid, rfl⟩, given i valid⟩) fun k valid => by
      have own : k < net.neurons.length := by simpa using valid
      obtain ⟨usable, reads⟩ := neurons k own
      obtain ⟨z, sums, value⟩ := inputs ▸ each k own
      have format : net.format = .binary32 := by simp [Neuron.suits, covers] at usable; exact usable.2.1.1.1
      rw [List.getElem_map]; simp only [format] at reads usable ⊢
      exact ⟨_, Neuron.follows covers positive (covers ▸ usable) reads sums value⟩
  simp only [frame, List.length_map, covers, if_true] at fine avoided
  have modest (v) (is : v ∈ all) : v.isFinite ∧ magnitude (real v : R) ≤ large := by
    obtain ⟨i, valid, rfl⟩ := List.getElem_of_mem is
    by_cases input : i < same.box.length
    · simpa [valid] using given i input
    · simpa [valid, show same.box.length + (i - same.box.length) = i by omega] using fine (i - same.box.length) (by omega)
  refine ⟨fun v is => (modest v is).1, fun v is => (modest v (List.mem_of_mem_drop is)).1, fun case is met => avoided case is fun row is => ?_⟩
  rw [inputs, ← length, outputs_eq real all _ (by omega)]
  exact (met row is).elim (·.within (by simpa [frame, covers] using allowance_nonneg (net := net) (region := same) (grain := grain) row))
    (·.within x fun v is => modest v (List.mem_of_mem_drop is))

end Netproof
