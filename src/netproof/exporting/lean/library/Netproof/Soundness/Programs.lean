import Netproof.Statement.Program
import Netproof.Soundness.Frame
/-! The claim about an integer program, by running it at every code that a point of the region can get. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- The least and the greatest code that a point between the ends can get. -/
def codesOn (input : Rat × Int × Int) (ends : Rat × Rat) : Int × Int :=
  let clamped n := max input.2.1 (min input.2.2 n)
  (clamped (singleBelow (singleBelow ends.1 * input.1) - 1 / 2).ceil, clamped (singleAbove (singleAbove ends.2 * input.1) + 1 / 2).floor)

def hasCodes (input : Rat × Int × Int) (ends : Rat × Rat) : Bool :=
  0 ≤ input.1 && roundsInRange ends.1 ends.2 && roundsInRange (singleBelow ends.1 * input.1) (singleAbove ends.2 * input.1)

def between (ends : Int × Int) : List Int := (List.range (ends.2 + 1 - ends.1).toNat).map fun k : Nat => ends.1 + k

/-- Whether the test passes at each combination. `chosen` has the codes so far, the latest first. -/
def everyCode (test : List Int → Bool) : List (Int × Int) → (chosen : List Int) → Bool
  | [], chosen => test chosen.reverse
  | ends :: rest, chosen => (between ends).all fun code => everyCode test rest (code :: chosen)

def leastOn (terms : List (Nat × Rat)) (box : List (Rat × Rat)) : Rat :=
  terms.foldr (fun t sum => t.2 * (if 0 ≤ t.2 then (box.getD t.1 (0, 0)).1 else (box.getD t.1 (0, 0)).2) + sum) 0

def Row.failsOn (row : Row) (x y : List (Rat × Rat)) : Bool :=
  let least := leastOn row.outputs y + leastOn row.inputs x + row.constant
  0 < least || row.strict && 0 ≤ least

def Program.isExact (p : Program) : Bool := p.instructions.all (!·.rule matches .floatSoftmax ..)

def Program.bounds (p : Program) (isExact : Bool) (codes : List Int) : List (Rat × Rat) :=
  let least := p.run (-1) codes
  let greatest := if isExact then least else p.run 1 codes
  p.outputs.map fun o =>
    let first := dequantised o least[o.1]!
    (between (least[o.1]! + 1, greatest[o.1]!)).foldr (fun code ends => (min ends.1 (dequantised o code), max ends.2 (dequantised o code))) (first, first)

/-- Where rows read the inputs, their ranges are halved in turn, at most `fuel` times. -/
def Program.closes (p : Program) (region : Region) : (fuel : Nat) → (turns : List Nat) → List (Rat × Rat) → Bool
  | 0, _, _ => false
  | fuel + 1, turns, box =>
    let (inputs, isExact) := (p.inputs.zip box, p.isExact)
    region.constraints.any (·.failsOn box []) ||
    inputs.all (fun (input, ends) => hasCodes input ends) && everyCode
      (fun codes => let y := p.bounds isExact codes; region.unsafeCases.all (·.any (·.failsOn box y))) (inputs.map fun (input, ends) => codesOn input ends) [] ||
    match turns with
    | [] => false
    | i :: later =>
      let (low, high) := box.getD i (0, 0)
      let cut := (low + high) / 2
      let halves := if i ∈ region.integers then [(low, .ofInt cut.floor), (.ofInt (cut.floor + 1), high)] else [(low, cut), (cut, high)]
      halves.all fun half => half.2 < half.1 || p.closes region fuel (later ++ [i]) (box.set i half)

def Program.check (p : Program) (region : Region) : Bool :=
  let read := ((region.constraints ++ region.unsafeCases.flatten).flatMap (·.inputs.map (·.1))).eraseDups
  region.box.length = p.inputs.length && region.box.all (fun ends => -2 ^ 60 ≤ ends.1 && ends.2 ≤ 2 ^ 60) &&
    p.closes region (20 * read.length + 1) read region.box

def InBox (box : List (Rat × Rat)) (x : List R) : Prop := Pointwise (fun ends v => ofRat ends.1 ≤ v ∧ v ≤ ofRat ends.2) box x

variable {p : Program} {region : Region} {box : List (Rat × Rat)} {x y : List R}

theorem InBox.get (inside : InBox box x) (i) : ofRat (box.getD i (0, 0)).1 ≤ x.getD i 0 ∧ x.getD i 0 ≤ ofRat (box.getD i (0, 0)).2 := by
  induction inside generalizing i with
  | nil => simp [ofRat_ofNat]
  | cons first _ ih => cases i; exact first; exact ih _

theorem Row.Met.not_failing {row : Row} {ends} (met : row.Met x y) (given : InBox box x) (found : InBox ends y) : ¬ row.failsOn box ends := by
  have least {box} {x : List R} (inside : InBox box x) (terms) : ofRat (leastOn terms box) ≤ dot terms x := by
    induction terms with
    | nil => exact Std.le_of_eq (ofRat_ofNat 0)
    | cons t _ ih =>
      rw [leastOn, List.foldr_cons, ofRat_add, ofRat_mul]; refine OrderedAdd.add_le_add ?_ ih
      split
      · exact scale_le (nonneg_ofRat ‹_›) (inside.get _).1
      · exact OrderedRing.mul_le_mul_of_nonpos_left (inside.get _).2 (ofRat_ofNat (R := R) 0 ▸ ofRat_le.2 (Rat.le_of_lt (Rat.not_le.1 ‹_›)))
  have := least given row.inputs; have := least found row.outputs; have sides := met.sides
  simp only [failsOn, Bool.or_eq_true, Bool.and_eq_true, decide_eq_true_eq, ← ofRat_le (R := R), ← ofRat_lt (R := R), ofRat_add, ofRat_ofNat] at sides ⊢
  clear least; grind only

theorem mem_between {ends : Int × Int} {code} (inside : ends.1 ≤ code ∧ code ≤ ends.2) : code ∈ between ends :=
  List.mem_map.2 ⟨(code - ends.1).toNat, List.mem_range.2 (by omega), by omega⟩

theorem Quantises.between {input ends code} {v : R} (quantises : Quantises input v code) (inside : ofRat ends.1 ≤ v ∧ v ≤ ofRat ends.2)
    (checked : hasCodes input ends) : (codesOn input ends).1 ≤ code ∧ code ≤ (codesOn input ends).2 := by
  simp only [hasCodes, Bool.and_eq_true, decide_eq_true_eq] at checked
  obtain ⟨y, z, n, first, second, near, rfl⟩ := quantises
  obtain ⟨-, low, high, -⟩ := first.between inside.1 inside.2 checked.1.2
  obtain ⟨-, low, high, -⟩ := second.between (R := Rat) (by rw [ofRat_self]; exact Rat.mul_le_mul_of_nonneg_right low checked.1.1)
    (by rw [ofRat_self]; exact Rat.mul_le_mul_of_nonneg_right high checked.1.1) checked.2
  simp only [codesOn]; generalize singleBelow (_ * _) = a, singleAbove (_ * _) = b at low high ⊢
  rw [abs_le] at near
  have : (a - 1 / 2).ceil ≤ n := Rat.ceil_le_iff.2 (by clear checked inside first second; grind only)
  have : n ≤ (b + 1 / 2).floor := Rat.le_floor_iff.2 (by clear checked inside first second this; grind only)
  omega

attribute [local irreducible] hasCodes codesOn

theorem everyCode_sound {test ranges chosen codes} (passed : everyCode test ranges chosen)
    (inside : Pointwise (fun ends code => ends.1 ≤ code ∧ code ≤ ends.2) ranges codes) : test (chosen.reverse ++ codes) := by
  induction inside generalizing chosen with
  | nil => rwa [List.append_nil]
  | cons first _ ih => simpa using ih (List.all_eq_true.1 passed _ (mem_between first))

theorem Program.run_exact (exact : p.isExact) (codes) : p.run 1 codes = p.run (-1) codes := by
  simp only [isExact, List.all_eq_true] at exact; unfold run
  generalize codes.toArray = start, p.instructions = list at *
  induction list generalizing start with
  | nil => rw [List.foldl_nil, List.foldl_nil]
  | cons i _ ih =>
    have same (sum) : i.rule.apply p.tables start 1 sum = i.rule.apply p.tables start (-1) sum := by
      have first := exact i (.head _)
      cases rule : i.rule <;> simp only [Rule.apply]; simp [rule] at first
    dsimp only; rw [List.foldl_cons, List.foldl_cons, ih _ fun _ is => exact _ (.tail _ is), same]

theorem Program.bounds_sound {codes} (outputs : Pointwise (fun o v => ∃ code, (p.run (-1) codes)[o.1]! ≤ code ∧
    code ≤ (p.run 1 codes)[o.1]! ∧ v = ofRat (dequantised o code)) p.outputs y) : InBox (p.bounds p.isExact codes) y := by
  simp only [bounds, show (if p.isExact then p.run (-1) codes else p.run 1 codes) = p.run 1 codes by split; exact (run_exact ‹_› _).symm; rfl]
  generalize p.run (-1) codes = least, p.run 1 codes = greatest, p.outputs = list at *
  induction outputs with
  | nil => exact .nil
  | @cons o _ _ _ first _ ih =>
    obtain ⟨code, low, high, rfl⟩ := first
    refine .cons ?_ ih
    have member : code = least[o.1]! ∨ code ∈ between (least[o.1]! + 1, greatest[o.1]!) :=
      (Int.le_iff_eq_or_lt.1 low).imp Eq.symm fun _ => mem_between ⟨by dsimp only; omega, high⟩
    simp only [ofRat_le]; generalize dequantised o = value
    generalize between _ = others at member ⊢; generalize least[o.1]! = start at member ⊢; clear low high ih
    induction others with
    | nil => simp [member.resolve_right List.not_mem_nil]
    | cons _ _ ih => rw [List.mem_cons] at member; simp only [List.foldr_cons]; grind

theorem Program.closes_sound {fuel turns codes} (closed : p.closes region fuel turns box) (contains : region.Contains x) (inside : InBox box x)
    (quantised : Pointwise (fun (input, v) => Quantises input v) (p.inputs.zip x) codes) (outputs : InBox (p.bounds p.isExact codes) y) :
    ∀ case ∈ region.unsafeCases, ¬ ∀ row ∈ case, row.Met x y := by
  induction fuel generalizing turns box with
  | zero => cases closed
  | succ _ ih =>
    simp only [closes, Bool.or_eq_true, Bool.and_eq_true] at closed
    obtain ⟨length, each⟩ := pointwise_iff.1 inside
    rcases closed with (empty | ⟨checked, passed⟩) | halves
    · obtain ⟨row, is, fails⟩ := List.any_eq_true.1 empty
      exact ((contains.2.1 row is).not_failing inside .nil fails).elim
    · obtain ⟨count, quantised⟩ := pointwise_iff.1 quantised
      simp only [List.length_zip, List.getElem_zip] at count quantised
      have passed := everyCode_sound (codes := codes) passed (pointwise_iff.2 ⟨by simp [length, count], fun i _ valid => by
        simp only [List.getElem_map, List.getElem_zip]
        have own : i < p.inputs.length ∧ i < box.length ∧ i < x.length := by omega
        have checked := List.all_eq_true.1 checked (p.inputs[i]'own.1, box[i]'own.2.1) (List.mem_iff_getElem.2 ⟨i, by simp; omega, List.getElem_zip⟩)
        exact Quantises.between (input := p.inputs[i]'own.1) (ends := box[i]'own.2.1) (quantised i (by omega) valid) (each i own.2.1 own.2.2) checked⟩)
      intro case member met
      obtain ⟨row, is, fails⟩ := List.any_eq_true.1 (List.all_eq_true.1 passed case member)
      exact (met row is).not_failing inside outputs fails
    obtain _ | ⟨i, later⟩ := turns
    · cases halves
    have side (half : Rat × Rat) (is) (within : ofRat half.1 ≤ x.getD i 0 ∧ x.getD i 0 ≤ ofRat half.2) :=
      ih (turns := later ++ [i]) (box := box.set i half) ((Bool.or_eq_true_iff.1 (List.all_eq_true.1 halves half is)).resolve_left
        (by simpa [Rat.not_lt] using ofRat_le.1 (Std.le_trans within.1 within.2)))
        (pointwise_iff.2 ⟨by simpa using length, fun j one other => by
          rw [List.getElem_set]; split
          · subst i; simpa [other] using within
          · exact each j _ _⟩)
    have ends := inside.get i
    generalize box.getD i (0, 0) = range at side ends; generalize (range.1 + range.2) / 2 = cut at side
    split at side
    · obtain ⟨n, whole⟩ := contains.2.2.1 i ‹_›
      rcases Int.lt_or_le cut.floor n with order | order
      · exact side _ (.tail _ (.head _)) ⟨whole ▸ ofRat_le.2 (Rat.intCast_le_intCast.2 order), ends.2⟩
      · exact side _ (.head _) ⟨ends.1, whole ▸ ofRat_le.2 (Rat.intCast_le_intCast.2 order)⟩
    · exact (Std.le_total (a := x.getD i 0) (b := ofRat cut)).elim (side _ (.head _) ⟨ends.1, ·⟩) (side _ (.tail _ (.head _)) ⟨·, ends.2⟩)

theorem Program.holds (checked : p.check region) : p.Holds [region] := by
  intro R _ _ _ _ _ _ same member x contains
  obtain rfl := List.mem_singleton.1 member
  simp only [check, Bool.and_eq_true, decide_eq_true_eq, List.all_eq_true] at checked
  obtain ⟨length, each⟩ := pointwise_iff.1 contains.1
  refine ⟨by omega, fun v is => ?_, fun _ quantised _ outputs => closes_sound checked.2 contains contains.1 quantised (bounds_sound outputs)⟩
  obtain ⟨i, valid, rfl⟩ := List.getElem_of_mem is
  have ⟨low, high⟩ := checked.1.2 _ (List.getElem_mem (n := i) (by omega)); have inside := each i (by omega) valid
  exact magnitude_le.2 ⟨Std.le_trans inside.2 (ofRat_le.2 high),
    OrderedAdd.neg_le_iff.1 (ofRat_neg (R := R) _ ▸ Std.le_trans (ofRat_le.2 low) inside.1)⟩

end Netproof
