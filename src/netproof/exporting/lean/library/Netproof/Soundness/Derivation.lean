import Netproof.Soundness.Graphs
import Netproof.Soundness.Linear
/-!
A certificate is about another graph than the claim as it is stated: a loop is unrolled, and a second run is the
first plus a difference. Here each run of the stated gates is shown to give a run of that graph, by translation
validation (Pnueli, Siegel and Singerman, 1998).

Every variable of either is a linear form in the values and the arguments of the stated gates.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- The stated gates by variable. An input has none. Those that `isKept` are not expanded, so that forms stay short. -/
structure Source where
  gates : Array (Option Gate)
  isKept : Nat → Bool
  /-- Which of them must be shown to stay in range. -/
  isClaimed : Nat → Bool
  functionError : Rat
  cases : List (List Condition)

inductive Origin
  | exact (terms : List (Nat × Rat)) (bias : Rat)
  /-- The sum of a stated gate, on these operands. With `isError`, only its rounding error. -/
  | copy (gate : Nat) (reads : List Nat) (pairs : List (Nat × Nat)) (isError : Bool)

/-- A variable of the certificate: its sum, and the stated gate whose curve it applies, if any. -/
structure Derived where
  sum : Origin
  curve : Option Nat

/-- The certificate's graph. Its cases read its last `outputs` variables. -/
structure Derivation where
  variables : List Derived
  outputs : Nat
  cases : List (List Row)

def valueAtom (v : Nat) : Linear := [(2 * v + 1, 1)]

def lookUp (table : Array Linear) (v : Nat) : Linear := table.getD v (valueAtom v)

def Gate.isExactSum (g : Gate) : Bool := g.extra.isNone && g.pairs.isEmpty

def Source.forms (s : Source) : (count : Nat) → Array Linear
  | 0 => #[]
  | v + 1 =>
    let table := s.forms v
    table.push <| match s.gates.getD v none with
      | some g => if !s.isKept v && g.isExactSum && g.curve = .identity then .expand (lookUp table) g.terms g.bias else valueAtom v
      | none => valueAtom v

def Gate.argumentForm (g : Gate) (stated : Nat → Linear) (v : Nat) : Linear :=
  if g.isExactSum then .expand stated g.terms g.bias else if g.curve = .identity then stated v else [(2 * v + 2, 1)]

def Source.gate (s : Source) (v : Nat) : Gate := (s.gates.getD v none).getD ⟨[], [], 0, .identity, none⟩

def Origin.form (s : Source) (stated own : Nat → Linear) : Origin → Linear
  | .exact terms bias => .expand own terms bias
  | .copy v _ _ isError =>
    let g := s.gate v
    if isError then .plus (-1) (.expand stated g.terms g.bias) (g.argumentForm stated v) else g.argumentForm stated v

def Derived.form (d : Derived) (s : Source) (stated own : Nat → Linear) : Linear := d.curve.elim (d.sum.form s stated own) stated

def Origin.equation (s : Source) (r : Reading) (form : Form) : Origin → Equation
  | .exact terms bias => { terms, bias, noise := 0, form }
  | .copy v reads pairs isError => { (s.gate v).equation r with terms := reads.zip ((s.gate v).terms.map (·.2)), pairs, isError, form }

def Derived.equation (d : Derived) (s : Source) (r : Reading) : Equation :=
  d.sum.equation s r (d.curve.elim { outline := .shape .identity } fun v => (s.gate v).form r)

def Source.has (s : Source) (v : Nat) : Bool := (s.gates.getD v none).any (·.wellFormed)

def Origin.matches (s : Source) (stated own : Nat → Linear) : Origin → Bool
  | .exact .. => true
  | .copy v reads pairs isError =>
    let g := s.gate v
    s.has v && (!isError || g.pairs.isEmpty) && reads.map own = g.terms.map (stated ·.1) && pairs.length = g.pairs.length &&
      (pairs.zip g.pairs).all fun (p, q) => (own p.1, own p.2) = (stated q.1, stated q.2) ∨ (own p.2, own p.1) = (stated q.1, stated q.2)

def Derived.matches (d : Derived) (s : Source) (stated own : Nat → Linear) (i : Nat) : Bool :=
  d.sum.matches s stated own && own i = d.form s stated own &&
    d.curve.all fun v => s.has v && d.sum.form s stated own = (s.gate v).argumentForm stated v

def Origin.gate : Origin → Option Nat
  | .exact .. => none
  | .copy v .. => some v

/-- Some derived variable names each gate that rounds and is claimed to stay in range. -/
def Source.isCovered (s : Source) (names : List (Option Nat)) : Bool :=
  let marks := names.foldr (fun name marks => name.elim marks (marks.setIfInBounds · true)) (Array.replicate s.gates.size false)
  (List.range s.gates.size).all fun v => !s.isClaimed v || (s.gate v).extra.isNone || marks.getD v false

def Derivation.frame (d : Derivation) (region : Region) (grain : Grain) : Frame :=
  { region := { region with unsafeCases := d.cases }, grid := grain.grid, exact := true, rounded := false, outputs := d.outputs }

/-- Each stated case has all the rows of some case of the certificate. -/
def Source.isRefuted (s : Source) (stated own : Nat → Linear) (cases : List (List Condition)) : Bool :=
  let cases := cases.map (·.map (·.expand own))
  s.cases.all fun case => let rows := case.map (·.expand stated); cases.any (·.all fun row => rows.any (Linear.implies · row))

def Derivation.system (d : Derivation) (s : Source) (region : Region) (grain : Grain) : Option System :=
  let reading := grain.reading s.functionError (s.gates.toList.filterMap id)
  let (frame, equations) := (d.frame region grain, d.variables.map (·.equation s reading))
  let stated := lookUp (s.forms s.gates.size)
  let own := lookUp <| d.variables.foldl (fun table v => table.push (v.form s stated (lookUp table))) ((Array.range region.box.length).map valueAtom)
  let system := frame.system equations
  if frame.suits equations ∧ (List.range region.box.length).all (fun i => own i = valueAtom i) ∧
      d.variables.zipIdx.all (fun (v, k) => v.matches s stated own (region.box.length + k)) ∧ s.isRefuted stated own system.cases ∧
      (grain.rounded → s.isCovered (d.variables.map (·.sum.gate)) ∧ s.isCovered (d.variables.map (·.curve)))
    then some system else none

variable {s : Source} {h atoms : Nat → R} {rounding : Option Rat} {g : Gate} {stated own : Nat → Linear}

theorem Gate.Applies.identity {z value : R} (applies : g.Applies rounding z value) (plain : g.curve = .identity) : value = z := by
  obtain ⟨exact, gives, near⟩ := applies
  have none (error extra) : (g.curve.error error extra).isNone := by
    rw [plain]; simp [Error.isNone, Curve.error, Curve.identity, Rat.add_zero]
  obtain rfl : value = exact := near.elim id fun ⟨_, _, _, _, near⟩ => near.exact (none _ _)
  rw [show g.curve.operation = .polyline 0 1 [] from congrArg _ plain] at gives
  simp only [Operation.Gives, total, ofRat_ofNat] at gives; clear near plain none; grind only

theorem Gate.total_summands (plain : g.pairs = []) : total id (g.summands h) = total (fun t => ofRat t.2 * h t.1) g.terms + ofRat g.bias := by
  simp only [summands, plain, List.map_nil, List.append_nil, total_append, total_map, total, id, Semiring.add_zero]

theorem Gate.Adds.exactly {z : R} (adds : g.Adds rounding (g.summands h) z) (exact : g.isExactSum) :
    z = total (fun t => ofRat t.2 * h t.1) g.terms + ofRat g.bias := by
  simp only [isExactSum, Bool.and_eq_true, Option.isNone_iff_eq_none, List.isEmpty_iff] at exact
  exact (adds.resolve_right (by simp [exact.1])).trans (total_summands exact.2)

/-- The atoms are those of a run `h` of the stated gates. -/
structure Source.Ran (s : Source) (rounding : Option Rat) (h atoms : Nat → R) : Prop where
  one : atoms 0 = 1
  values : ∀ v, atoms (2 * v + 1) = h v
  gates : ∀ v g, s.gates.getD v none = some g → g.Adds rounding (g.summands h) (atoms (2 * v + 2)) ∧ g.Applies rounding (atoms (2 * v + 2)) (h v)

theorem Source.exists_atoms (computes : ∀ v g, s.gates.getD v none = some g → g.Computes rounding h (h v)) : ∃ atoms, s.Ran rounding h atoms := by
  have each (v) : ∃ z, ∀ g, s.gates.getD v none = some g → g.Adds rounding (g.summands h) z ∧ g.Applies rounding z (h v) := by
    cases found : s.gates.getD v none
    · exact ⟨0, fun _ same => (Option.some_ne_none _ same.symm).elim⟩
    · exact (computes v _ found).halves.imp fun _ both _ same => Option.some.inj same ▸ both
  refine ⟨fun a => if a = 0 then 1 else if a % 2 = 1 then h (a / 2) else (each (a / 2 - 1)).choose, rfl, fun v => ?_, fun v => ?_⟩
  · rw [if_neg (by omega), if_pos (by omega)]; congr 1; omega
  · rw [if_neg (by omega), if_neg (by omega), show (2 * v + 2) / 2 - 1 = v by omega]; exact (each v).choose_spec

theorem Source.Ran.forms (ran : s.Ran rounding h atoms) (count) : (s.forms count).size = count ∧ ∀ v, (lookUp (s.forms count) v).value atoms = h v := by
  have atom (v) : (valueAtom v).value atoms = h v := (Linear.value_single _).trans (ran.values v)
  induction count with
  | zero => exact ⟨rfl, atom⟩
  | succ last ih =>
    refine ⟨by simp [Source.forms, ih.1], fun v => ?_⟩
    by_cases same : v = last
    rotate_left
    · simpa [Source.forms, lookUp, Array.getElem?_push, ih.1, same] using ih.2 v
    subst same
    simp only [Source.forms]; rw [lookUp, Array.getD_eq_getD_getElem?, Array.getElem?_push, ih.1, if_pos rfl, Option.getD_some]
    split
    rotate_left
    · exact atom v
    split
    rotate_left
    · exact atom v
    obtain ⟨adds, applies⟩ := ran.gates v _ ‹_›
    simp only [Bool.and_eq_true, decide_eq_true_eq] at *
    rename_i linear
    simp only [Linear.value_expand ran.one, ih.2, applies.identity linear.2, adds.exactly linear.1.2]

theorem Source.Ran.gate (ran : s.Ran rounding h atoms) (forms : ∀ v, (stated v).value atoms = h v) {v} (has : s.has v) :
    let z := ((s.gate v).argumentForm stated v).value atoms
    (s.gate v).wellFormed ∧ (s.gate v).Adds rounding ((s.gate v).summands h) z ∧ (s.gate v).Applies rounding z (h v) := by
  obtain ⟨g, found, wellFormed⟩ := (Option.any_eq_true _ _).1 has
  obtain ⟨adds, applies⟩ := ran.gates v g found
  simp only [Source.gate, found, Option.getD_some]
  suffices (g.argumentForm stated v).value atoms = atoms (2 * v + 2) from this ▸ ⟨wellFormed, adds, applies⟩
  unfold Gate.argumentForm; split
  · simp only [Linear.value_expand ran.one, forms, adds.exactly ‹_›]
  split
  · rw [forms, applies.identity ‹_›]
  · exact Linear.value_single _

def Source.IsLight (s : Source) (h : Nat → R) (v : Nat) : Prop :=
  ∀ extra ∈ (s.gate v).extra, total magnitude ((s.gate v).summands h) ≤ ofRat (min (limit extra) (s.gate v).curve.reach)

theorem Source.Ran.sum {r : Reading} (ran : s.Ran r.rounding h atoms) (forms : ∀ v, (stated v).value atoms = h v) {o : Origin} (form)
    (checked : o.matches s stated own) : let e := o.equation s r form; let summands := e.summands fun i => (own i).value atoms
    e.Near summands ((o.form s stated own).value atoms) ∧
      ((∀ b ∈ e.budget, b.Fits summands) → r.rounding.isSome → ∀ v ∈ o.gate, s.IsLight h v) := by
  cases o with
  | exact terms bias =>
    refine ⟨?_, fun _ _ => nofun⟩
    simp only [Origin.equation, Origin.form, Equation.Near, Equation.summands, List.map_nil, List.append_nil, total_append, total_map, total, id,
      Semiring.add_zero, Linear.value_expand ran.one, Bool.false_eq_true, if_false, AddCommGroup.sub_self, magnitude_zero]
    exact nonneg_ofRat Rat.le_refl
  | copy v reads pairs isError =>
    simp only [Origin.matches, Bool.and_eq_true, decide_eq_true_eq, List.all_eq_true] at checked
    obtain ⟨⟨⟨⟨has, plain⟩, terms⟩, length⟩, products⟩ := checked
    obtain ⟨wellFormed, adds, -⟩ := ran.gate forms has
    have same : ((Origin.copy v reads pairs isError).equation s r form).summands (fun i => (own i).value atoms) = (s.gate v).summands h := by
      simp only [Origin.equation, Equation.summands, Gate.summands, Gate.equation]; congr 2
      · have count := congrArg List.length terms; simp only [List.length_map] at count
        refine List.ext_getElem (by simp [count]) fun k _ valid => ?_
        have := List.getElem_of_eq terms (i := k) (by simpa [count] using valid)
        simp only [List.getElem_map] at this; simp [this, forms]
      · refine List.ext_getElem (by simp [length]) fun k one other => ?_
        rcases products _ (List.getElem_mem (n := k) (by simp at one other ⊢; omega)) with same | same <;>
          simp only [List.getElem_zip, Prod.mk.injEq] at same <;> simp only [List.getElem_map, same.1, same.2, forms]
        exact CommSemiring.mul_comm _ _
    dsimp only; rw [same]
    refine ⟨?_, fun fits rounds _ is => Option.some.inj is ▸ Gate.light fits rounds⟩
    have near := adds.near wellFormed
    cases isError
    · exact near
    have error : (Origin.form s stated own (.copy v reads pairs true)).value atoms + total id ((s.gate v).summands h) =
        ((s.gate v).argumentForm stated v).value atoms := by
      simp only [Origin.form, if_true, Linear.value_plus, Linear.value_expand ran.one, forms,
        Gate.total_summands (List.isEmpty_iff.1 plain), ofRat_neg, ofRat_ofNat]
      clear near adds same products terms forms; grind only
    rw [← error] at near; exact near

theorem Source.isCovered_sound {names} (covered : s.isCovered names) {v extra} (valid : v < s.gates.size) (claimed : s.isClaimed v)
    (rounds : extra ∈ (s.gate v).extra) : some v ∈ names := by
  have marked := List.all_eq_true.1 covered v (List.mem_range.2 valid)
  simp only [claimed, Option.mem_def.1 rounds, Bool.not_true, Option.isNone_some, Bool.false_or] at marked
  clear covered
  induction names with
  | nil => simp [valid] at marked
  | cons name _ ih =>
    by_cases same : name = some v
    · exact same ▸ .head _
    refine .tail _ (ih ?_)
    cases name
    · exact marked
    · simp only [Option.some.injEq] at same; simpa [same] using marked

theorem Derivation.sound {d : Derivation} {region grain system} {x : List R} (found : d.system s region grain = some system) (safe : system.Safe)
    (contains : region.Contains x) (inputs : ∀ i < region.box.length, h i = x.getD i 0)
    (computes : ∀ v g, s.gates.getD v none = some g → g.Computes (if grain.rounded then some s.functionError else none) h (h v)) :
    (grain.rounded → ∀ v g, s.gates.getD v none = some g → s.isClaimed v → g.InRange h (h v)) ∧ ∀ case ∈ s.cases, ¬ ∀ c ∈ case, c.Met h := by
  obtain ⟨atoms, ran⟩ := Source.exists_atoms computes
  have forms := (ran.forms s.gates.size).2
  obtain ⟨⟨suits, given, matched, refuted, covered⟩, same⟩ := Option.ite_none_right_eq_some.1 found
  obtain rfl := Option.some.inj same
  clear found same computes
  have positive : 0 < grain.grid := by simp only [Frame.suits, Bool.and_eq_true, decide_eq_true_eq] at suits; exact suits.1.1.1.1.1
  generalize lookUp (s.forms s.gates.size) = stated at *
  generalize lookUp (d.variables.foldl _ _) = own at *
  have grid : (grain.reading s.functionError (s.gates.toList.filterMap id)).grid = grain.grid := rfl
  have rounds : grain.rounded → (grain.reading s.functionError (s.gates.toList.filterMap id)).rounding.isSome := by simp +contextual [Grain.reading, Reading.of]
  change s.Ran (grain.reading s.functionError (s.gates.toList.filterMap id)).rounding h atoms at ran
  generalize grain.reading _ _ = r at *
  have start (i) (valid : i < region.box.length) : (own i).value atoms = x.getD i 0 := by
    rw [decide_eq_true_iff.1 (List.all_eq_true.1 given i (List.mem_range.2 valid)), valueAtom, Linear.value_single, ran.values, inputs i valid]
  obtain ⟨fine, avoided⟩ := Frame.sound (f := d.frame region grain) (h := fun i => (own i).value atoms) suits safe contains
    (fine := fun i => r.rounding.isSome → ∀ k (valid : k < d.variables.length), i = region.box.length + k →
      (∀ v ∈ d.variables[k].sum.gate, s.IsLight h v) ∧ ∀ v ∈ d.variables[k].curve, ∀ extra ∈ (s.gate v).extra, magnitude (h v) ≤ ofRat (limit extra))
    (fun i (valid : i < region.box.length) => ⟨.inl ⟨rfl, start i valid⟩, by omega⟩) fun k valid => by
      have valid : k < d.variables.length := by simpa using valid
      have matched := List.all_eq_true.1 matched (d.variables[k], k) (List.mem_zipIdx_iff_getElem?.2 (by simp [valid]))
      simp only [Derived.matches, Bool.and_eq_true, decide_eq_true_eq, Option.all_eq_true] at matched
      obtain ⟨⟨sum, value⟩, curve⟩ := matched
      obtain ⟨near, light⟩ := ran.sum forms (d.variables[k].curve.elim { outline := .shape .identity } fun v => (s.gate v).form r) sum
      simp only [List.getElem_map, frame]
      refine ⟨_, fun _ fits => ⟨near, ?_⟩⟩
      have form (o : Origin) (form) : (o.equation s r form).form = form := by cases o <;> rfl
      simp only [value, Derived.equation, form, Derived.form]
      cases applied : d.variables[k].curve with
      | none => exact leads_identity _ fun rounds j _ place => by obtain rfl : k = j := (by omega); exact ⟨light fits rounds, by simp [applied]⟩
      | some v =>
        obtain ⟨has, argument⟩ := curve v applied
        obtain ⟨wellFormed, -, applies⟩ := ran.gate forms has
        simp only [Option.elim, argument, forms, ← grid]
        exact applies.leads wellFormed (grid ▸ positive) fun modest rounds j _ place => by
          obtain rfl : k = j := by omega
          exact ⟨light fits rounds, fun _ is => Option.some.inj (applied ▸ is : some v = _) ▸ modest rounds⟩
  refine ⟨fun rounded v g found claimed extra is => ?_, fun case member met => ?_⟩
  · have same : s.gate v = g := by rw [Source.gate, found]; rfl
    have valid : v < s.gates.size := Decidable.byContradiction fun beyond => by simp [beyond] at found
    subst same
    obtain ⟨k, one, sum⟩ := List.getElem_of_mem (Source.isCovered_sound (covered rounded).1 valid claimed is)
    obtain ⟨j, other, curve⟩ := List.getElem_of_mem (Source.isCovered_sound (covered rounded).2 valid claimed is)
    exact ⟨(fine k (by simpa using one) (rounds rounded) k (by simpa using one) rfl).1 v (by simpa using sum) extra is,
      (fine j (by simpa using other) (rounds rounded) j (by simpa using other) rfl).2 v (by simpa using curve) extra is⟩
  have refuted := List.all_eq_true.1 refuted case member
  simp only [Frame.system, List.any_map, List.all_map, Function.comp, List.any_eq_true, List.all_eq_true] at refuted
  obtain ⟨rows, is, implied⟩ := refuted
  refine avoided rows is fun row there => ?_
  obtain ⟨c, stands, implies⟩ := implied row there
  have met := (Condition.expand_met ran.one _ _).1
    (((c.expand_met ran.one stated).2 (by simpa only [forms] using met c stands)).implies ran.one implies)
  simp only [Frame.suits, Bool.and_eq_true, List.all_eq_true] at suits
  have fits := suits.1.1.2 rows is row there
  simp only [Row.fits, Bool.and_eq_true, List.all_eq_true, decide_eq_true_eq] at fits
  simp only [Condition.Met, Frame.condition, total_append, total_map, Prod.map, id, show (d.frame region grain).rounded = false from rfl,
    Bool.false_eq_true, if_false, Nat.zero_add] at met
  simp only [Row.Nearly, dot_eq_total]
  rwa [total_congr (list := row.outputs) fun t is => congrArg _ (values_get (fits.2 t is)),
    total_congr (list := row.inputs) fun t is => congrArg _ (start _ (fits.1 t is)).symm]

def Row.onVariables (row : Row) (firstOutput : Nat → Nat) : Condition :=
  ⟨row.outputs.map (Prod.map firstOutput id) ++ row.inputs, row.constant, row.strict⟩

def Graph.source (graph : Graph) (region : Region) : Source :=
  ⟨(List.replicate graph.inputs none ++ graph.gates.map some).toArray, fun _ => false, fun _ => true, graph.functionError,
    region.unsafeCases.map (·.map (·.onVariables (graph.size - graph.outputs + ·)))⟩

def Graph.derived (graph : Graph) (region : Region) (grain : Grain) (d : Derivation) : Option System :=
  if !graph.roundsInputs ∧ region.box.length = graph.inputs ∧ region.unsafeCases.all (·.all (·.fits graph.inputs graph.outputs))
    then d.system (graph.source region) region grain else none

theorem Row.met_onVariables {row : Row} {inputs outputs name} {x y : List R} (fits : row.fits inputs outputs)
    (given : ∀ i < inputs, h i = x.getD i 0) (read : ∀ k < outputs, y.getD k 0 = h (name k)) : (row.onVariables name).Met h ↔ row.Met x y := by
  simp only [Row.fits, Bool.and_eq_true, List.all_eq_true, decide_eq_true_eq] at fits
  simp only [Condition.Met, onVariables, total_append, total_map, Prod.map, id, Met, dot_eq_total]
  rw [total_congr (list := row.outputs) fun t is => congrArg _ (read _ (fits.2 t is)).symm,
    total_congr (list := row.inputs) fun t is => congrArg _ (given _ (fits.1 t is))]
  clear fits given read; grind only

theorem Graph.holds_derived {graph : Graph} {region grain d system rounds} (found : graph.derived region grain d = some system)
    (safe : system.Safe) (covers : grain.covers rounds) : graph.Holds rounds [region] := by
  intro R _ _ _ _ _ _ same member x contains h runs
  obtain rfl := List.mem_singleton.1 member
  obtain ⟨⟨exact, inputs, fits⟩, found⟩ := Option.ite_none_right_eq_some.1 found
  simp only [Bool.not_eq_true', List.all_eq_true] at exact fits
  have covered : rounds → grain.rounded := by rintro rfl; exact covers
  have given (i) (valid : i < graph.inputs) : h i = x.getD i 0 := by simpa [exact] using runs.2 i valid
  obtain ⟨inRange, avoided⟩ := Derivation.sound found safe contains (inputs ▸ given) fun v g found => by
    by_cases input : v < graph.inputs
    · simp [source, List.getElem?_append_left, input] at found
    obtain ⟨k, rfl⟩ := Nat.exists_eq_add_of_le (Nat.le_of_not_lt input)
    obtain ⟨valid, rfl⟩ : ∃ valid : k < graph.gates.length, graph.gates[k] = g := by
      rw [← List.getElem?_eq_some_iff]; cases at_k : graph.gates[k]? <;> simp_all only [source, List.getElem?_append_right, Array.getD_eq_getD_getElem?,
        List.getElem?_toArray, List.length_replicate, Nat.le_add_right, Nat.add_sub_cancel_left, List.getElem?_map, Option.map, Option.getD]
    exact (runs.1 k valid).covered covered
  refine ⟨fun is => ⟨fun k valid => inRange (covered is) _ _ (by simp [source, valid]) rfl, by simp [exact]⟩,
    fun case member met => avoided _ (List.mem_map_of_mem member) (List.forall_mem_map.2 fun row is => ?_)⟩
  exact (Row.met_onVariables (fits _ member _ is) given fun _ => values_get).2 (met row is)

end Netproof
