import Netproof.Soundness.Frame
import Netproof.Curves.Scaling
import Netproof.Curves.Activations
import Netproof.Curves.Values
/-! A gate as an equation, and the proof that every value of the gate follows it. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- How the gates of one system are read. `rounding` is as in `Gate.Computes`. -/
structure Reading where
  grid : Nat
  rounding : Option Rat
  atlases : List Atlas

/-- Gates with one formula share its tree, which has this `depth`. -/
def Reading.of (grid depth : Nat) (rounding : Option Rat) (gates : List Gate) : Reading :=
  ⟨grid, rounding, if depth = 0 then [] else
    (gates.filterMap fun g => match g.curve.operation with | .formula f => some f | _ => none).eraseDups.map (·.atlas grid depth)⟩

def lastFloor : Int := 2 ^ 210

def Operation.outline (r : Reading) : Operation → Outline
  | .polyline base slope hinges => .shape <|
    if (base, slope, hinges) = (0, 1, []) then .identity else if (base, slope, hinges) = (0, 0, [(0, 1)]) then .relu
    else Shape.scaled (.ofInt r.grid) (.curve { base, slope, hinges })
  | .formula f => .formula ((r.atlases.find? fun a => a.unit = r.grid ∧ a.formula = f).getD (f.atlas r.grid 0))
  | .step => .stairs ⟨.ofInt r.grid, 0, false, false, 0, 1, 0, 1⟩
  | .floor => .stairs ⟨.ofInt r.grid, 1, true, true, -lastFloor - 1, lastFloor, -lastFloor - 1, lastFloor⟩
  | .quantise size least greatest => .stairs ⟨.ofInt r.grid * size, 1 / 2, false, true, least, greatest, least, greatest⟩

def Gate.wellFormed (g : Gate) : Bool := g.curve.operation.usable && 0 ≤ g.curve.blur

def Error.scaled (e : Error) (grid : Rat) : Error := { e with absolute := grid * e.absolute, keepsSignFrom := e.keepsSignFrom.map (grid * ·) }

def Error.isNone (e : Error) : Bool := e.absolute = 0 ∧ e.byValue = 0 ∧ e.byArgument = 0

def Gate.form (g : Gate) (r : Reading) : Form where
  outline := g.curve.operation.outline r
  error := r.rounding.bind fun functionError => g.extra.bind fun extra =>
    let error := g.curve.error functionError extra
    if error.isNone then none else some (error.scaled (.ofInt r.grid))
  reach := if g.curve.operation matches .floor then some (.ofInt (r.grid * lastFloor)) else none
  ceiling := r.rounding.bind fun _ => g.extra.map (.ofInt r.grid * limit ·)

def Gate.equation (g : Gate) (r : Reading) : Equation :=
  let budget := r.rounding.bind fun _ => g.extra.map fun extra => ⟨extra, min (limit extra) g.curve.reach⟩
  { terms := g.terms, pairs := g.pairs, bias := g.bias, noise := if budget.isSome then g.curve.blur else 0, budget, form := g.form r }

variable {g : Gate} {r : Reading} {rounding : Option Rat} {h : Nat → R} {z value : R}

/-- The two halves of `Gate.Computes`. -/
def Gate.Adds (g : Gate) (rounding : Option Rat) (summands : List R) (z : R) : Prop :=
  z = total id summands ∨ rounding.isSome ∧ ∃ extra ∈ g.extra, Sums extra g.curve.blur summands z

def Gate.Applies (g : Gate) (rounding : Option Rat) (z value : R) : Prop :=
  ∃ exact, g.curve.operation.Gives z exact ∧
    (value = exact ∨ ∃ functionError ∈ rounding, ∃ extra ∈ g.extra, (g.curve.error functionError extra).Allows z exact value)

theorem Gate.Computes.halves (computes : g.Computes rounding h value) : ∃ z, g.Adds rounding (g.summands h) z ∧ g.Applies rounding z value := by
  rcases computes with gives | ⟨error, rounds, extra, is, z, exact, sums, gives, near⟩
  · exact ⟨_, .inl rfl, _, gives, .inl rfl⟩
  · exact ⟨z, .inr ⟨Option.isSome_of_mem rounds, extra, is, sums⟩, exact, gives, .inr ⟨error, rounds, extra, is, near⟩⟩

/-- A run over the reals is one of those in binary32. -/
theorem Gate.Computes.covered {rounds budgeted : Bool} {error} (computes : g.Computes (if rounds then some error else none) h value)
    (covered : rounds → budgeted) : g.Computes (if budgeted then some error else none) h value := by
  cases rounds
  · exact .inl (computes.resolve_right (by simp))
  · rwa [covered rfl]

theorem Error.Allows.exact {e : Error} {exact} (near : e.Allows z exact value) (none : e.isNone) : value = exact := by
  obtain ⟨first, second, third⟩ := decide_eq_true_iff.1 none
  have near := near.1; rw [first, second, third, ofRat_ofNat, magnitude_le] at near; clear none first second third; grind only

theorem Under.scaled {rises} {edge c : R} (positive : 0 < c) : Under rises (c * z) (c * edge) ↔ Under rises z edge := by
  simp only [Under, scale_le_iff positive, Field.IsOrdered.mul_lt_mul_iff_of_pos_left positive]

theorem Operation.Gives.relates {o : Operation} {h : R} (gives : o.Gives z h) (usable : o.usable) (positive : 0 < r.grid)
    (near : o = .floor → magnitude z ≤ (lastFloor : R)) : (o.outline r).Relates (r.grid * z) (r.grid * h) := by
  have large := nat_pos (R := R) positive
  have tall : 0 < Rat.ofInt r.grid := Rat.intCast_pos.2 (by omega)
  have stairs {size shift even odd} {least greatest code : Int} (wide : 0 < size) (ordered : least ≤ code ∧ code ≤ greatest)
      (value : h = code * ofRat size)
      (left : least < code → ¬ Under (if (code - 1) % 2 = 0 then even else odd) z ((code - 1 + ofRat shift) * ofRat size))
      (right : code < greatest → Under (if code % 2 = 0 then even else odd) z ((code + ofRat shift) * ofRat size)) :
      ∃ code, Stairs.Has ⟨.ofInt r.grid * size, shift, even, odd, least, greatest, least, greatest⟩ (r.grid * z) (r.grid * h) code := by
    have tie (k : Int) : (ofRat (Stairs.tieAbove ⟨.ofInt r.grid * size, shift, even, odd, least, greatest, least, greatest⟩ k) : R) =
        r.grid * ((k + ofRat shift) * ofRat size) := by
      simp only [Stairs.ofRat_tie, ofRat_mul, ofRat_ofNatural]; clear left right near value; grind only
    refine ⟨code, Rat.mul_pos tall wide, ⟨Int.le_refl _, ordered.1, ordered.2, Int.le_refl _⟩, ?_, ?_, ?_⟩
    · simp only [value, ofRat_mul, ofRat_ofNatural, CommSemiring.mul_left_comm]
    · rw [tie, Under.scaled large]; push_casts; exact left
    · rw [tie, Under.scaled large]; exact right
  cases o with
  | polyline base slope hinges =>
    have curve : (Shape.curve { base, slope, hinges }).Relates z h := relates_of_eq Rat.le_refl gives
    suffices ∀ shape : Shape, shape.Relates z h → (shape.scaled (.ofInt r.grid)).Relates (r.grid * z) (r.grid * h) by
      simp only [outline, Prod.mk.injEq]; clear stairs near
      split
      · obtain ⟨rfl, rfl, rfl⟩ := ‹_ ∧ _›
        exact this .identity (by simp only [Gives, total, ofRat_ofNat] at gives; simp only [Shape.Relates]; clear this curve; grind only)
      split
      · obtain ⟨rfl, rfl, rfl⟩ := ‹_ ∧ _›
        exact this .relu (by
          simp only [Gives, total, ofRat_ofNat, show z - 0 = z by clear this curve gives; grind only] at gives
          simp only [Shape.Relates]; clear this curve; grind only)
      · exact this _ curve
    exact fun _ related => ofRat_ofNatural (R := R) r.grid ▸ related.scaled (pos_ofRat tall)
  | formula f =>
    simp only [outline]
    cases found : r.atlases.find? _
    · exact ⟨z, h, rfl, rfl, gives⟩
    · obtain ⟨unit, rfl⟩ := decide_eq_true_iff.1 (List.find?_some found :)
      exact ⟨z, h, unit ▸ rfl, unit ▸ rfl, gives⟩
  | step =>
    rw [outline, ← Rat.mul_one (Rat.ofInt r.grid)]
    rcases gives with ⟨_, rfl⟩ | ⟨_, rfl⟩
    · refine stairs (code := 0) (by decide) (by decide) ?_ (by omega) fun _ => ?_ <;>
        simp only [Under, ofRat_ofNat, ite_self] <;> push_casts <;> clear stairs near <;> grind only
    · refine stairs (code := 1) (by decide) (by decide) ?_ (fun _ => ?_) (by omega) <;>
        simp only [Under, ofRat_ofNat, ite_self] <;> push_casts <;> clear stairs near <;> grind only
  | floor =>
    rw [outline, ← Rat.mul_one (Rat.ofInt r.grid)]
    obtain ⟨n, value, _, _⟩ := gives; rw [ofRat_int] at value
    have := magnitude_le.1 (near rfl); generalize lastFloor = last at *
    refine stairs (code := n) (by decide) ⟨OrderedRing.le_of_intCast_le_intCast (R := R) _ _ ?_, OrderedRing.le_of_intCast_le_intCast (R := R) _ _ ?_⟩
      ?_ (fun _ => ?_) fun _ => ?_ <;> (try simp only [Under, ofRat_ofNat, ite_self]) <;> (try push_casts) <;> clear stairs near <;> grind only
  | quantise size least greatest =>
    obtain ⟨code, first, last, value, left, right⟩ := gives; rw [ofRat_int] at value
    refine stairs (decide_eq_true_iff.1 (Bool.and_eq_true_iff.1 usable).1) ⟨first, last⟩ value (fun inner => ?_) fun inner => ?_ <;>
      simp only [Under, ofRat_div, ofRat_ofNat, show (code - 1) % 2 = 0 ↔ code % 2 = 1 by omega, show code % 2 = 0 ↔ ¬ code % 2 = 1 by omega]
    · have := left inner; dsimp only at this; clear stairs near left right usable; by_cases odd : code % 2 = 1 <;> simp [odd] at this ⊢ <;> clear odd <;> grind only
    · have := right inner; dsimp only at this; clear stairs near left right usable; by_cases odd : code % 2 = 1 <;> simp [odd] at this ⊢ <;> clear odd <;> grind only

theorem Gate.Applies.leads (applies : g.Applies r.rounding z value) (wellFormed : g.wellFormed) (positive : 0 < r.grid) {fine : Prop}
    (enough : (r.rounding.isSome → ∀ extra ∈ g.extra, magnitude value ≤ ofRat (limit extra)) → fine) :
    (g.form r).Leads (r.grid * z) (r.grid * value) fine := by
  have large := nat_pos (R := R) positive; have nonneg := nat_nonneg (R := R) r.grid
  obtain ⟨exact, gives, near⟩ := applies
  refine fun allowed => ⟨⟨_, gives.relates (Bool.and_eq_true_iff.1 wellFormed).1 positive fun floor => ?_, ?_⟩, fun modest => enough fun rounds extra is => ?_⟩
  · have := allowed.1 (.ofInt (r.grid * lastFloor)) (by simp [form, floor])
    rwa [ofRat_ofInt, Ring.intCast_mul, Ring.intCast_natCast, magnitude_scale nonneg, scale_le_iff large] at this
  · rcases near with rfl | ⟨error, rounds, extra, is, near⟩
    · exact .inl rfl
    by_cases none : (g.curve.error error extra).isNone
    · exact .inl (congrArg _ (near.exact none))
    refine .inr ⟨(g.curve.error error extra).scaled (.ofInt r.grid), by simp [form, Option.mem_def.1 rounds, Option.mem_def.1 is, none], ?_, ?_⟩ <;>
      generalize g.curve.error error extra = e at *
    · have := scale_le nonneg near.1
      rw [show r.grid * value - r.grid * exact = r.grid * (value - exact) by clear this enough allowed; grind only]
      simp only [Error.scaled, magnitude_scale nonneg, ofRat_mul, ofRat_ofNatural]; clear enough allowed; grind only
    · simp only [Error.scaled, Option.mem_def, Option.map_eq_some_iff]
      rintro _ ⟨start, is, rfl⟩ late sign
      rw [ofRat_mul, ofRat_ofNatural, scale_le_iff large] at late
      exact OrderedRing.mul_nonneg nonneg (near.2 start is late ((scale_le_iff large).1 ((Semiring.mul_zero (r.grid : R)).symm ▸ sign)))
  · obtain ⟨_, rounds⟩ := Option.isSome_iff_exists.1 rounds
    have := modest (.ofInt r.grid * limit extra) (by simp [form, rounds, Option.mem_def.1 is])
    rwa [ofRat_mul, ofRat_ofNatural, magnitude_scale nonneg, scale_le_iff large] at this

theorem Gate.Adds.near {summands : List R} (adds : g.Adds r.rounding summands z) (wellFormed : g.wellFormed) : (g.equation r).Near summands z := by
  have blur := decide_eq_true_iff.1 (Bool.and_eq_true_iff.1 wellFormed).2
  unfold Adds at adds
  cases rounds : r.rounding <;> cases is : g.extra <;> simp [Equation.Near, equation, rounds, is, ofRat_ofNat] at adds ⊢
  iterate 3 rw [adds, AddCommGroup.sub_self, magnitude_zero]; exact Std.le_refl _
  exact adds.elim (· ▸ Sums.exact _ blur _) id

theorem Budget.Fits.light {b : Budget} {summands : List R} (fits : b.Fits summands) : total magnitude summands ≤ ofRat b.limit := by
  obtain ⟨k, -, -, fits⟩ := fits
  have := OrderedRing.mul_nonneg (nat_nonneg k) (nonneg_ofRat (R := R) (q := 2 ^ 24 * underflow b.extra) (by unfold underflow; split <;> decide +kernel))
  generalize 2 ^ 24 * underflow b.extra = t at *; grind only

theorem Gate.light {summands : List R} (fits : ∀ b ∈ (g.equation r).budget, b.Fits summands) (rounds : r.rounding.isSome) :
    ∀ extra ∈ g.extra, total magnitude summands ≤ ofRat (min (limit extra) g.curve.reach) := fun extra is =>
  have ⟨_, rounds⟩ := Option.isSome_iff_exists.1 rounds
  (fits ⟨extra, _⟩ (by simp [equation, rounds, Option.mem_def.1 is])).light

end Netproof
