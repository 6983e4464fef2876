import Netproof.Soundness.Derivation
import Netproof.Statement.Loop
/-!
A loop, unrolled for so many steps, as the source of a derivation; and "forever" by k-induction.

The variables are the first state, the disturbances of the first `disturbed` steps, and then a block for each
step: its own variables, and those of the move that led to it.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

structure Unrolling where
  loop : Loop
  /-- The certificate's graph may go on for some steps `beyond` those that this region is about. -/
  (horizon disturbed beyond : Nat)

namespace Unrolling
variable (u : Unrolling)

abbrev states : Nat := u.loop.step.outputs
abbrev width : Nat := u.loop.step.inputs - u.states
def inputs : Nat := u.states + u.disturbed * u.width
def block : Nat := u.loop.step.size + u.loop.move.gates.length
def place (t j : Nat) : Nat := u.inputs + (t * u.block + j)

/-- Of variable `j` of step `t`. -/
def name (t j : Nat) : Nat :=
  if j < u.states then if t = 0 then j else u.place (t - 1) (u.loop.step.size - u.states + j)
  else if j < u.loop.step.inputs ∧ t < u.disturbed then u.states + (t * u.width + (j - u.states)) else u.place t j

/-- Of variable `j` of the move from step `t`. -/
def moveName (t j : Nat) : Nat :=
  let size := u.loop.step.size
  if j < size then u.name t j else if j < 2 * size then u.name (t + 1) (j - size) else u.place (t + 1) (j - size)

def gateAt (t j : Nat) : Option Gate :=
  if j < u.loop.step.inputs then none
  else if j < u.loop.step.size then u.loop.step.gates[j - u.loop.step.inputs]?.map (·.renamed (u.name t))
  else if t = 0 then none else u.loop.move.gates[j - u.loop.step.size]?.map (·.renamed (u.moveName (t - 1)))

def region (start : Region) : Region :=
  let each := List.range (u.disturbed * u.width)
  { start with
    box := start.box ++ each.map fun i => u.loop.disturbances.box.getD (i % u.width) (0, 0)
    integers := start.integers ++ (each.filter (· % u.width ∈ u.loop.disturbances.integers)).map (u.states + ·) }
end Unrolling

def Row.negated (row : Row) : Row :=
  ⟨row.outputs.map (Prod.map id (-·)), row.inputs.map (Prod.map id (-·)), -row.constant, !row.strict⟩

/-- The ways in which none of the cases occurs. -/
def avoidances : List (List Row) → List (List Row)
  | [] => [[]]
  | case :: rest => case.flatMap fun row => (avoidances rest).map (row.negated :: ·)

/-- The ways in which a step does not start in the region. -/
def Region.exits (start : Region) : List (List Row) :=
  start.box.zipIdx.flatMap (fun ((low, high), i) => [[⟨[(i, 1)], [], -low, true⟩], [⟨[(i, -1)], [], high, true⟩]]) ++
    start.constraints.map (fun row => [Row.negated { row with outputs := row.inputs, inputs := [] }]) ++ start.unsafeCases

def casesAt (name : Nat → Nat) (cases : List (List Row)) : List (List Condition) := cases.map (·.map (·.onVariables name))

def Unrolling.cases (u : Unrolling) (c : Loop.Claim) : List (List Condition) :=
  let last := u.name u.horizon
  let atLast := if c.steps.isNone then casesAt last c.start.exits else casesAt last (c.always ++ c.atLast) ++
    c.misses.toList.map fun rows => (List.range (u.horizon + 1)).flatMap fun t => rows.map (·.onVariables (u.name t))
  ((List.range u.horizon).flatMap (fun t => casesAt (u.name t) c.always ++ casesAt (u.moveName t) c.moves) ++ atLast).flatMap
    fun case => (casesAt (u.name 0) (avoidances c.start.unsafeCases)).map (· ++ case)

def Unrolling.source (u : Unrolling) (c : Loop.Claim) : Source :=
  let (step, within) := ((fun v => (v - u.inputs) / u.block), fun v => (v - u.inputs) % u.block)
  { gates := (Array.range (u.place (u.horizon + 1 + u.beyond) 0)).map fun v => if v < u.inputs then none else u.gateAt (step v) (within v)
    isKept := fun v => u.loop.step.size - u.states ≤ within v && within v < u.loop.step.size
    isClaimed := fun v => step v ≤ u.horizon && (step v < u.horizon || u.loop.step.size ≤ within v || c.runLast.contains (within v - u.loop.step.inputs) && c.steps.isSome)
    functionError := u.loop.step.functionError
    cases := u.cases c }

def Graph.isClosed (graph : Graph) : Bool :=
  graph.gates.all fun g => g.terms.all (·.1 < graph.size) && g.pairs.all fun p => p.1 < graph.size && p.2 < graph.size

def allFit (cases : List (List Row)) (size : Nat) : Bool := cases.all (·.all (·.fits 0 size))

structure Unrolling.Suits (u : Unrolling) (c : Loop.Claim) : Prop where
  sizes : u.states ≤ u.loop.step.inputs ∧ u.states ≤ u.loop.step.gates.length ∧ u.loop.move.inputs = 2 * u.loop.step.size ∧
    c.start.box.length = u.states ∧ u.loop.disturbances.box.length = u.width
  closed : u.loop.step.isClosed ∧ u.loop.move.isClosed ∧ u.loop.move.functionError = u.loop.step.functionError
  fit : c.start.fits ∧ allFit c.start.unsafeCases u.loop.step.size ∧ allFit (c.always ++ c.atLast ++ c.misses.toList) u.loop.step.size ∧
    allFit c.moves u.loop.move.size
  horizon : c.steps = some u.horizon ∨ c.steps = none ∧ 0 < u.horizon ∧ c.start.integers.isEmpty ∧ c.start.oneHot.isEmpty ∧ c.start.ball.isEmpty

instance (u : Unrolling) (c) : Decidable (u.Suits c) :=
  decidable_of_iff (_ ∧ _ ∧ _ ∧ _) ⟨fun ⟨a, b, c, d⟩ => ⟨a, b, c, d⟩, fun ⟨a, b, c, d⟩ => ⟨a, b, c, d⟩⟩

def Unrolling.system (u : Unrolling) (c : Loop.Claim) (grain : Grain) (d : Derivation) : Option System :=
  if u.Suits c then d.system (u.source c) (u.region c.start) grain else none

variable {u : Unrolling} {c : Loop.Claim} {rounds : Bool} {h m : Nat → Nat → R}

def Unrolling.flat (u : Unrolling) (h m : Nat → Nat → R) (v : Nat) : R :=
  if v < u.states then h 0 v
  else if v < u.inputs then h ((v - u.states) / u.width) (u.states + (v - u.states) % u.width)
  else
    let (t, j) := ((v - u.inputs) / u.block, (v - u.inputs) % u.block)
    if j < u.loop.step.size then h t j else m (t - 1) (u.loop.step.size + j)

theorem parts_of {t j size : Nat} (small : j < size) : (t * size + j) / size = t ∧ (t * size + j) % size = j :=
  ⟨by rw [Nat.add_comm, Nat.add_mul_div_right _ _ (by omega), Nat.div_eq_of_lt small, Nat.zero_add], Nat.mul_add_mod_of_lt small⟩

theorem Unrolling.flat_place {t j} (small : j < u.block) :
    u.flat h m (u.place t j) = if j < u.loop.step.size then h t j else m (t - 1) (u.loop.step.size + j) := by
  rw [flat, if_neg (by simp only [place, inputs]; omega), if_neg (by simp only [place]; omega)]
  simp only [place, Nat.add_sub_cancel_left, parts_of small]

theorem Unrolling.flat_name (suits : u.Suits c) (runs : u.loop.Runs rounds h m) (t) {j} (valid : j < u.loop.step.size) :
    u.flat h m (u.name t j) = h t j := by
  have sizes := suits.sizes
  have : u.loop.step.size = u.loop.step.inputs + u.loop.step.gates.length := rfl
  unfold name; split
  · cases t with
    | zero => exact if_pos ‹_›
    | succ t => rw [if_neg (by omega), flat_place (by unfold block; omega), if_pos (by omega)]; exact ((runs t).2.2.2.1 j ‹_›).symm
  split
  · have small : j - u.states < u.width := by unfold width; omega
    have := Nat.mul_le_mul_right u.width (Nat.succ_le_of_lt ‹_ ∧ t < _›.2); rw [Nat.succ_mul] at this
    rw [flat, if_neg (by omega), if_pos (by unfold inputs; omega), Nat.add_sub_cancel_left, (parts_of small).1, (parts_of small).2]
    congr 1; omega
  · rw [flat_place (by unfold block; omega), if_pos valid]

theorem Unrolling.flat_moveName (suits : u.Suits c) (runs : u.loop.Runs rounds h m) (t) {j} (valid : j < u.loop.move.size) :
    u.flat h m (u.moveName t j) = m t j := by
  have sizes := suits.sizes
  have : u.loop.move.size = u.loop.move.inputs + u.loop.move.gates.length := rfl
  simp only [moveName]; split
  · rw [flat_name suits runs _ ‹_›, ((runs t).2.2.2.2 j ‹_›).1]
  split
  · rw [flat_name suits runs _ (by omega), ← ((runs t).2.2.2.2 _ (by omega)).2]; congr 1; omega
  · rw [flat_place (by unfold block; omega), if_neg (by omega)]; congr 1; omega

theorem Graph.summands_renamed {graph : Graph} {name} {flat h : Nat → R} (closed : graph.isClosed) (same : ∀ j < graph.size, flat (name j) = h j)
    {k} (valid : k < graph.gates.length) : (graph.gates[k].renamed name).summands flat = graph.gates[k].summands h := by
  have closed := List.all_eq_true.1 closed _ (List.getElem_mem valid)
  simp only [Bool.and_eq_true, List.all_eq_true, decide_eq_true_eq] at closed
  simp only [Gate.summands, Gate.renamed, List.map_map]; congr 2
  · exact List.map_congr_left fun t is => congrArg _ (same _ (closed.1 t is))
  · exact List.map_congr_left fun p is => by simp only [Function.comp, Prod.map, same _ (closed.2 p is).1, same _ (closed.2 p is).2]

theorem Row.negated_met {row : Row} {x y : List R} : row.negated.Met x y ↔ ¬ row.Met x y := by
  have flipped (terms : List (Nat × Rat)) (values : List R) : dot (terms.map (Prod.map id (-·))) values = -dot terms values := by
    simp only [dot_eq_total]; induction terms <;> simp only [List.map, total, Prod.map, id, ofRat_neg] <;> grind only
  simp only [Met, negated, flipped, ofRat_neg]; clear flipped; cases row.strict <;> simp <;> grind only

theorem exists_avoidance {graph : Graph} {h : Nat → R} {cases} (fit : allFit cases graph.size) (avoided : ¬ graph.Meets h cases) :
    ∃ way ∈ avoidances cases, ∀ row ∈ way, row.fits 0 graph.size ∧ row.Met [] (values h 0 graph.size) := by
  induction cases with
  | nil => exact ⟨[], .head _, nofun⟩
  | cons case rest ih =>
    obtain ⟨first, later⟩ := Bool.and_eq_true_iff.1 fit
    obtain ⟨way, member, met⟩ := ih later fun ⟨_, is, met⟩ => avoided ⟨_, .tail _ is, met⟩
    obtain ⟨row, is, fails⟩ : ∃ row ∈ case, ¬ row.Met [] (values h 0 graph.size) := by simpa using fun met => avoided ⟨_, .head _, met⟩
    exact ⟨_, List.mem_flatMap_of_mem is (List.mem_map_of_mem member), List.forall_mem_cons.2
      ⟨⟨by simpa [Row.fits, Row.negated, List.all_map, Function.comp_def] using List.all_eq_true.1 first row is, Row.negated_met.2 fails⟩, met⟩⟩

theorem dot_values {h : Nat → R} {count} {terms : List (Nat × Rat)} (fits : ∀ t ∈ terms, t.1 < count) :
    dot terms (values h 0 count) = total (fun t => ofRat t.2 * h t.1) terms :=
  (dot_eq_total _ _).trans (total_congr fun t is => by rw [values_get (fits t is), Nat.zero_add])

theorem Unrolling.contains (suits : u.Suits c) (runs : u.loop.Runs rounds h m) (starts : c.start.Contains (values (h 0) 0 u.states)) :
    (u.region c.start).Contains (values (u.flat h m) 0 u.inputs) := by
  obtain ⟨-, -, -, states, width⟩ := suits.sizes
  have fits := suits.fit.1
  simp only [Region.fits, Row.fits, Bool.and_eq_true, List.all_eq_true, decide_eq_true_eq, states] at fits
  obtain ⟨⟨⟨constraints, integers⟩, groups⟩, ball⟩ := fits
  have first {i} (valid : i < u.states) : (values (u.flat h m) 0 u.inputs).getD i 0 = (values (h 0) 0 u.states).getD i 0 := by
    rw [values_get valid, values_get (by unfold inputs; omega), Nat.zero_add]; exact if_pos valid
  have later {i} (valid : i < u.disturbed * u.width) : i % u.width < u.width ∧ (values (u.flat h m) 0 u.inputs).getD (u.states + i) 0 =
      (values (h (i / u.width)) u.states u.width).getD (i % u.width) 0 := by
    have small := Nat.mod_lt i (Nat.pos_of_mul_pos_left (Nat.zero_lt_of_lt valid))
    rw [values_get small, values_get (by unfold inputs; omega), Nat.zero_add, flat, if_neg (by omega), if_pos (by unfold inputs; omega),
      Nat.add_sub_cancel_left]
    exact ⟨small, rfl⟩
  refine ⟨pointwise_iff.2 ⟨by simp [region, values, inputs, states], fun i inBox inList => ?_⟩, fun row is => ?_, ?_, fun group is => ?_, ?_⟩
  · rw [List.getElem_eq_getD 0 (l := values _ _ _)]
    by_cases state : i < u.states
    · rw [first state]; simpa [region, List.getElem_append_left, states, state] using starts.inside (i := i) (by omega)
    obtain ⟨j, rfl⟩ := Nat.exists_eq_add_of_le (Nat.le_of_not_lt state)
    obtain ⟨small, same⟩ := later (i := j) (by simpa [region, states] using inBox)
    rw [same]; simpa [region, List.getElem_append_right, states] using (runs (j / u.width)).2.2.1.inside (width ▸ small)
  · have met := starts.2.1 row is
    simp only [Row.Met, dot_eq_total] at met ⊢
    rwa [total_congr (list := row.inputs) fun t there => congrArg _ (first ((constraints row is).1 t there))]
  · refine List.forall_mem_append.2 ⟨fun i is => first (integers i is) ▸ starts.2.2.1 i is, List.forall_mem_map.2 fun i is => ?_⟩
    obtain ⟨valid, whole⟩ := List.mem_filter.1 is
    exact (later (List.mem_range.1 valid)).2 ▸ (runs _).2.2.1.2.2.1 _ (decide_eq_true_iff.1 whole)
  · exact (total_congr fun i there => first (groups group is i there)).trans (starts.2.2.2.1 group is)
  · exact Std.le_trans (Std.le_of_eq (total_congr fun axis is => by simp only [first (ball axis is).1]; rfl)) starts.2.2.2.2

theorem Unrolling.exits_fit (suits : u.Suits c) : allFit c.start.exits u.loop.step.size := by
  have sizes := suits.sizes; have fits := suits.fit.1; have cases := suits.fit.2.1
  have : u.loop.step.size = u.loop.step.inputs + u.loop.step.gates.length := rfl
  simp only [Region.fits, Row.fits, Bool.and_eq_true, List.all_eq_true, decide_eq_true_eq] at fits
  simp only [allFit, Region.exits, List.all_append, Bool.and_eq_true] at cases ⊢
  refine ⟨⟨?_, ?_⟩, cases⟩ <;> simp only [List.all_flatMap, List.all_map, List.all_eq_true (l := List.zipIdx _), List.all_eq_true (l := c.start.constraints)]
  · rintro ⟨_, i⟩ is; have := (List.mem_zipIdx' is).1; simp [Row.fits]; omega
  · intro row is
    simp [Row.fits, Row.negated]
    exact fun i q there => by have := (fits.1.1.1 row is).1 (i, q) there; omega

theorem Unrolling.returned (suits : u.Suits c) (forever : c.steps = none) {h : Nat → R} (inside : ¬ u.loop.step.Meets h c.start.exits) :
    c.start.Contains (values h 0 u.states) ∧ ¬ u.loop.step.Meets h c.start.unsafeCases := by
  have sizes := suits.sizes; have fits := suits.fit.1
  have : u.loop.step.size = u.loop.step.inputs + u.loop.step.gates.length := rfl
  obtain ⟨-, -, integers, groups, ball⟩ := suits.horizon.resolve_left (by simp [forever])
  simp only [List.isEmpty_iff] at integers groups ball
  simp only [Region.fits, Row.fits, Bool.and_eq_true, List.all_eq_true, decide_eq_true_eq, sizes.2.2.2.1] at fits
  have fails {row} (is : [row] ∈ c.start.exits) (met : row.Met [] (values h 0 u.loop.step.size)) := inside ⟨_, is, List.forall_mem_singleton.2 met⟩
  refine ⟨⟨pointwise_iff.2 ⟨by simp [values, sizes], fun i valid _ => ?_⟩, fun row is => ?_, by simp [integers], by simp [groups],
    by rw [ball]; exact OrderedRing.zero_le_one⟩, fun ⟨_, is, met⟩ => inside ⟨_, List.mem_append_right _ is, met⟩⟩
  · have side {row} (is : [row] ∈ [[Row.mk [(i, 1)] [] (-c.start.box[i].1) true], [⟨[(i, -1)], [], c.start.box[i].2, true⟩]]) :=
      fails (List.mem_append_left _ (List.mem_append_left _ (List.mem_flatMap_of_mem (a := (c.start.box[i], i))
        (List.mem_zipIdx_iff_getElem?.2 (by simp [valid])) is)))
    have above := side (.head _); have below := side (.tail _ (.head _))
    simp only [Row.Met, dot, List.foldr, values_get (show i < u.loop.step.size by omega), if_true, ofRat_neg, ofRat_ofNat, Nat.zero_add] at above below
    simp only [values, List.getElem_map, List.getElem_range, Nat.zero_add]
    generalize c.start.box[i] = ends at above below ⊢; clear side fails fits sizes this; grind only
  · have met := Classical.not_not.1 (mt Row.negated_met.2 (fails (List.mem_append_left _ (List.mem_append_right _ (List.mem_map_of_mem is)))))
    obtain ⟨inputs, outputs⟩ := fits.1.1.1 row is
    rw [Row.Met, dot_values fun t is => by have := inputs t is; omega] at met
    rw [Row.Met, dot_values inputs, show row.outputs = [] from List.eq_nil_iff_forall_not_mem.2 fun t is => Nat.not_lt_zero _ (outputs t is)]
    simpa only [dot, List.foldr, Semiring.add_zero, AddCommMonoid.zero_add] using met

/-- What the proof shows of the first `horizon` steps. -/
structure Unrolling.Shown (u : Unrolling) (c : Loop.Claim) (rounds : Bool) (h m : Nat → Nat → R) : Prop where
  early : ∀ t < u.horizon, ¬ u.loop.step.Meets (h t) c.always ∧ ¬ u.loop.move.Meets (m t) c.moves ∧
    (rounds → u.loop.step.InRange (h t) ∧ u.loop.move.InRange (m t))
  returns : c.steps = none → ¬ u.loop.step.Meets (h u.horizon) c.start.exits
  last : c.steps.isSome → ¬ u.loop.step.Meets (h u.horizon) (c.always ++ c.atLast) ∧
    (∀ rows ∈ c.misses, ∃ t ≤ u.horizon, ¬ u.loop.step.Meets (h t) [rows]) ∧ (rounds → ∀ k ∈ c.runLast, u.loop.step.InRangeAt (h u.horizon) k)

theorem Unrolling.shown {grain d system} (found : u.system c grain d = some system) (safe : system.Safe) (covered : rounds → grain.rounded)
    (runs : u.loop.Runs rounds h m) (starts : c.start.Contains (values (h 0) 0 u.states))
    (allowed : ¬ u.loop.step.Meets (h 0) c.start.unsafeCases) : u.Shown c rounds h m := by
  obtain ⟨suits, found⟩ := Option.ite_none_right_eq_some.1 found
  have sizes := suits.sizes
  have size : u.loop.step.size = u.loop.step.inputs + u.loop.step.gates.length := rfl
  have moved : u.loop.move.size = u.loop.move.inputs + u.loop.move.gates.length := rfl
  have block : u.block = u.loop.step.size + u.loop.move.gates.length := rfl
  have ofStep (t) {k} (valid : k < u.loop.step.gates.length) := Graph.summands_renamed suits.closed.1 (fun _ => flat_name suits runs t) valid
  have ofMove (t) {k} (valid : k < u.loop.move.gates.length) := Graph.summands_renamed suits.closed.2.1 (fun _ => flat_moveName suits runs t) valid
  have stepValue (t) {k} (valid : k < u.loop.step.gates.length) : u.flat h m (u.place t (u.loop.step.inputs + k)) = h t (u.loop.step.inputs + k) := by
    rw [flat_place (by omega), if_pos (by omega)]
  have moveValue (t) {k} (valid : k < u.loop.move.gates.length) : u.flat h m (u.place (t + 1) (u.loop.step.size + k)) = m t (u.loop.move.inputs + k) := by
    rw [flat_place (by omega), if_neg (by omega)]; congr 1; omega
  obtain ⟨inRange, avoided⟩ := Derivation.sound (h := u.flat h m) found safe (contains suits runs starts)
    (fun i valid => by rw [values_get (by simpa [region, inputs, sizes] using valid), Nat.zero_add]) fun v g found => by
      obtain ⟨late, there⟩ : ¬ v < u.inputs ∧ u.gateAt ((v - u.inputs) / u.block) ((v - u.inputs) % u.block) = some g := by
        by_cases valid : v < u.place (u.horizon + 1 + u.beyond) 0 <;> simp [source, valid] at found ⊢; exact found
      have same : u.place ((v - u.inputs) / u.block) ((v - u.inputs) % u.block) = v := by rw [place, Nat.div_add_mod']; omega
      clear found; generalize (v - u.inputs) / u.block = t, (v - u.inputs) % u.block = j at there same; subst same
      obtain ⟨own, found⟩ := Option.ite_none_left_eq_some.1 there
      split at found
      · obtain ⟨k, rfl⟩ := Nat.exists_eq_add_of_le (Nat.le_of_not_lt own)
        have valid : k < u.loop.step.gates.length := by omega
        obtain rfl : u.loop.step.gates[k].renamed (u.name t) = g := by simpa [valid] using found
        rw [Gate.Computes, ofStep t valid, stepValue t valid]; exact ((runs t).1 k valid).covered covered
      obtain ⟨k, rfl⟩ := Nat.exists_eq_add_of_le (Nat.le_of_not_lt ‹¬ j < u.loop.step.size›)
      obtain _ | t := t
      · cases found
      obtain ⟨_, ⟨valid, rfl⟩, rfl⟩ : ∃ own, (∃ valid : k < u.loop.move.gates.length, u.loop.move.gates[k] = own) ∧ own.renamed (u.moveName t) = g := by
        simpa only [Nat.add_one_ne_zero, if_false, Nat.add_sub_cancel_left, Nat.add_sub_cancel, Option.map_eq_some_iff, List.getElem?_eq_some_iff] using found
      rw [Gate.Computes, ofMove t valid, moveValue t valid]
      exact (suits.closed.2.2 ▸ (runs t).2.1 k valid).covered covered
  have ranged (is : rounds) {t j g} (early : t ≤ u.horizon) (small : j < u.block) (found : u.gateAt t j = some g)
      (claimed : (t < u.horizon ∨ u.loop.step.size ≤ j) ∨ j - u.loop.step.inputs ∈ c.runLast ∧ c.steps.isSome) :
      g.InRange (u.flat h m) (u.flat h m (u.place t j)) := by
    have := Nat.mul_le_mul_right u.block early
    refine inRange (covered is) _ g ?_ (by simpa [source, place, parts_of small, early] using claimed)
    have valid : t * u.block + j < (u.horizon + 1 + u.beyond) * u.block := by rw [Nat.add_mul, Nat.succ_mul]; omega
    simpa [source, place, parts_of small, valid] using found
  have stepRange (is : rounds) {t k} (early : t ≤ u.horizon) (claimed : t < u.horizon ∨ k ∈ c.runLast ∧ c.steps.isSome) :
      u.loop.step.InRangeAt (h t) k := by
    intro valid
    have := ranged is (j := u.loop.step.inputs + k) (g := u.loop.step.gates[k].renamed (u.name t)) early (by omega)
      (by simp [gateAt, size, valid]) (by rw [Nat.add_sub_cancel_left]; exact claimed.imp_left .inl)
    rwa [Gate.InRange, ofStep t valid, stepValue t valid] at this
  have moveRange (is : rounds) {t} (early : t < u.horizon) : u.loop.move.InRange (m t) := by
    intro k valid
    have := ranged is (j := u.loop.step.size + k) (g := u.loop.move.gates[k].renamed (u.moveName t)) early (by omega)
      (by rw [gateAt, if_neg (by omega), if_neg (by omega)]; simp [valid]) (.inl (.inr (by omega)))
    rwa [Gate.InRange, ofMove t valid, moveValue t valid] at this
  have met {graph : Graph} {own : Nat → R} {name} {row : Row} (same : ∀ j < graph.size, u.flat h m (name j) = own j) (fits : row.fits 0 graph.size) :=
    (Row.met_onVariables (x := []) (y := values own 0 graph.size) fits nofun fun k valid => by rw [values_get valid, Nat.zero_add, same k valid] :
      (row.onVariables name).Met (u.flat h m) ↔ _).2
  obtain ⟨way, member, taken⟩ := exists_avoidance suits.fit.2.1 allowed
  replace avoided {case} (is) (all : ∀ row ∈ case, row.Met (u.flat h m)) := avoided _
    (List.mem_flatMap_of_mem (a := case) is (List.mem_map_of_mem (List.mem_map_of_mem member)))
    (List.forall_mem_append.2 ⟨List.forall_mem_map.2 fun row is => met (fun _ => flat_name suits runs 0) (taken row is).1 (taken row is).2, all⟩)
  have unmet {graph : Graph} {own : Nat → R} {name cases} (same : ∀ j < graph.size, u.flat h m (name j) = own j) (fit : allFit cases graph.size)
      (none : ∀ case ∈ casesAt name cases, ¬ ∀ row ∈ case, row.Met (u.flat h m)) : ¬ graph.Meets own cases := fun ⟨case, is, all⟩ =>
    none _ (List.mem_map_of_mem is) (List.forall_mem_map.2 fun row there =>
      met same (List.all_eq_true.1 (List.all_eq_true.1 fit case is) row there) (all row there))
  have fit := suits.fit.2.2.1
  rw [allFit, List.all_append, Bool.and_eq_true] at fit
  have always := fit.1; rw [List.all_append, Bool.and_eq_true] at always
  refine ⟨fun t early => ⟨?_, ?_, fun is => ⟨fun _ => stepRange is (by omega) (.inl early), moveRange is early⟩⟩, fun forever => ?_, fun ends => ?_⟩
  · exact unmet (fun _ => flat_name suits runs t) always.1 fun _ is =>
      avoided (List.mem_append_left _ (List.mem_flatMap_of_mem (List.mem_range.2 early) (List.mem_append_left _ is)))
  · exact unmet (fun _ => flat_moveName suits runs t) suits.fit.2.2.2 fun _ is =>
      avoided (List.mem_append_left _ (List.mem_flatMap_of_mem (List.mem_range.2 early) (List.mem_append_right _ is)))
  · exact unmet (fun _ => flat_name suits runs _) (exits_fit suits) fun _ is => avoided (List.mem_append_right _ (by rwa [forever]))
  have finite : ¬ c.steps.isNone := by simpa [← Option.isSome_iff_ne_none] using ends
  refine ⟨unmet (fun _ => flat_name suits runs _) fit.1 fun _ is => avoided (List.mem_append_right _ (by rw [if_neg finite]; exact List.mem_append_left _ is)),
    fun rows is => Classical.byContradiction fun never => ?_, fun is _ read => stepRange is (Nat.le_refl _) (.inr ⟨read, ends⟩)⟩
  refine avoided (List.mem_append_right _ (by rw [if_neg finite]; exact List.mem_append_right _ (List.mem_map_of_mem (Option.mem_toList.2 is))))
    (List.forall_mem_flatMap.2 fun t early => List.forall_mem_map.2 fun row there => ?_)
  obtain ⟨_, same, all⟩ := Classical.not_not.1 fun missed => never ⟨t, Nat.le_of_lt_succ (List.mem_range.1 early), missed⟩
  exact met (fun _ => flat_name suits runs t) (List.all_eq_true.1 (List.all_eq_true.1 fit.2 rows (Option.mem_toList.2 is)) row there)
    (all row (List.mem_singleton.1 same ▸ there))

theorem Unrolling.holds {grain d system} (found : u.system c grain d = some system) (safe : system.Safe) (covers : grain.covers rounds) :
    u.loop.Holds rounds [c] := by
  intro R _ _ _ _ _ _ same member h m runs starts allowed
  obtain rfl := List.mem_singleton.1 member
  have covered : rounds → grain.rounded := by rintro rfl; exact covers
  have suits := (Option.ite_none_right_eq_some.1 found).1
  rcases suits.horizon with ends | ⟨forever, positive, -⟩
  · obtain ⟨early, -, last⟩ := shown found safe covered runs starts allowed
    obtain ⟨unmet, reached⟩ := last (by rw [ends]; rfl)
    simp only [Loop.Claim.MetBy, ends, Option.mem_def, Option.some.injEq, forall_eq']
    refine ⟨fun t before => ?_, fun t before => (early t before).2, fun ⟨_, is, met⟩ => unmet ⟨_, List.mem_append_right _ is, met⟩, reached⟩
    rcases Nat.lt_or_eq_of_le before with before | rfl
    · exact (early t before).1
    · exact fun ⟨_, is, met⟩ => unmet ⟨_, List.mem_append_left _ is, met⟩
  -- After each `horizon` steps the run starts anew in the region.
  have again (n : Nat) : u.Shown same rounds (fun t => h (n * u.horizon + t)) fun t => m (n * u.horizon + t) := by
    induction n with
    | zero => simpa using shown found safe covered runs starts allowed
    | succ n ih =>
      have back := returned suits forever (ih.returns forever)
      rw [Nat.succ_mul]; exact shown found safe covered (fun t => runs _) back.1 back.2
  have each (t) := Nat.div_add_mod' t u.horizon ▸ (again (t / u.horizon)).early (t % u.horizon) (Nat.mod_lt _ positive)
  exact ⟨fun t _ => (each t).1, fun t _ => (each t).2, by simp [forever]⟩

end Netproof
