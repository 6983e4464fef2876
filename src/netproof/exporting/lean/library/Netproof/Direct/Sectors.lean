import Netproof.Direct.Bounds
import Netproof.Curves.Chords
/-!
The one fact about twin units: `h' - h` is `z' - z` times the slope of a chord, as in ReluDiff (Paulsen et al., 2020).

It narrows a variable that is about `h' - h - slope·(z' - z)`. The rule shows how nearly it is that.
-/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- An upper bound on a weighted sum of arguments, and one of values. -/
def Box.mostOfArguments (box : Box) (s : Setting) (m : Multipliers) : (arguments values : List (Nat × Rat)) → Option Rat
  | [], values => box.most s values 1 m
  | (i, c) :: rest, values =>
    let a := box[i]!.argument
    let share := c * mkRat 1 a.scale
    if i < box.size ∧ a.pairs.isEmpty then
      (box.mostOfArguments s m rest (a.row.map (fun t => (t.position, share * if t.negative then -.ofInt t.size else .ofInt t.size)) ++ values)).map
        (· + share * .ofInt (if 0 ≤ share then a.most else a.least))
    else none

/-- How far the value may be from that of the outline. -/
def Known.error (k : Known) : Option Rat :=
  k.form.error.elim (some 0) fun e =>
    if 0 ≤ e.absolute ∧ 0 ≤ e.byValue ∧ e.byValue < 1 ∧ 0 ≤ e.byArgument then
      some ((e.absolute + e.byValue * .ofInt (max k.hull.up k.hull.down) + e.byArgument * farthest k.argument.lower k.argument.upper) / (1 - e.byValue))
    else none

/-- The most that `rate·d` is, for `d` between the ends. -/
def mostBetween (rate low high : Rat) : Rat := rate * if 0 ≤ rate then high else low

/-- An upper bound on `h' - h - slope·d`, where `d = z' - z` is between the ends. -/
def mostOfSector (rising falling : Chords) (slope low high : Rat) : Rat :=
  let ahead := mostBetween (-falling.slope - slope) (max low 0) high + falling.slack
  let behind := mostBetween (rising.slope - slope) low (min high 0) + rising.slack
  if 0 ≤ low then ahead else if high < 0 then behind else max ahead behind

def Box.sector (box : Box) (s : Setting) (i first second : Nat) (slope : Rat) (m : Multipliers) : Option Known := do
  let (a, b) := (box[first]!, box[second]!)
  guard (i < box.size ∧ first < box.size ∧ second < box.size ∧ a.isBounded ∧ b.isBounded)
  let (lower, upper) := (min a.argument.lower b.argument.lower, max a.argument.upper b.argument.upper)
  let rising ← a.form.outline.chords s.fineness 1 lower upper b.form.outline
  let falling ← a.form.outline.chords s.fineness (-1) lower upper b.form.outline
  let (one, other) := (← a.error, ← b.error)
  let ahead ← box.mostOfArguments s m [(second, 1), (first, -1)] []
  let behind ← box.mostOfArguments s m [(second, -1), (first, 1)] []
  let over ← box.mostOfArguments s m [(i, 1), (second, slope), (first, -slope)] [(second, -1), (first, 1)]
  let under ← box.mostOfArguments s m [(i, -1), (second, -slope), (first, slope)] [(second, 1), (first, -1)]
  let up := mostOfSector rising falling slope (-behind) ahead + over + one + other
  let down := mostOfSector rising falling slope (-ahead) behind + under + one + other
  return box[i]!.with s.toPrecision (box[i]!.argument.within (-down.ceil) up.ceil)

variable {run : Run R} {box : Box} {s : Setting}

theorem Box.mostOfArguments_sound (suits : s.Suits run) (within : run.Within s.toPrecision box) {m arguments values most}
    (found : box.mostOfArguments s m arguments values = some most) :
    total (fun t => ofRat t.2 * run.z t.1) arguments + total (fun t => ofRat t.2 * run.h t.1) values ≤ ofRat most := by
  induction arguments generalizing values most with
  | nil => rw [total, AddCommMonoid.zero_add]; exact Box.most_sound suits within found
  | cons t rest ih =>
    obtain ⟨i, c⟩ := t
    simp only [mostOfArguments, Option.ite_none_right_eq_some, Option.map_eq_some_iff, List.isEmpty_iff] at found
    obtain ⟨⟨valid, plain⟩, most, found, rfl⟩ := found
    have later := ih found
    obtain ⟨positive, -, -, least, greatest, -, -⟩ := (within i valid).argument
    generalize box[i]!.argument = a at *
    have same : (ofRat c : R) = ofRat (c * mkRat 1 a.scale) * a.scale := by
      rw [ofRat_mul, Semiring.mul_assoc, CommSemiring.mul_comm (ofRat (mkRat _ _)), ofRat_mkRat _ (by omega), Ring.intCast_one, Semiring.mul_one]
    generalize c * mkRat 1 a.scale = share at *
    have edge : ofRat share * (a.scale * (run.z i - run.products a.pairs) - weigh a.row run.h) ≤ ofRat (share * .ofInt (if 0 ≤ share then a.most else a.least)) := by
      rw [ofRat_mul, ofRat_ofInt]; split
      · exact scale_le (nonneg_ofRat ‹_›) greatest
      · exact OrderedRing.mul_le_mul_of_nonpos_left least (ofRat_ofNat (R := R) 0 ▸ ofRat_le.2 (Rat.le_of_lt (Rat.not_le.1 ‹_›)))
    simp only [total_append, total_map, ofRat_mul, Semiring.mul_assoc, total_scale, apply_ite (ofRat (R := R)), ofRat_neg, ofRat_ofNatural] at later
    simp only [plain, Run.products, total, weigh, Term.weight] at edge
    rw [total, ofRat_add, same]; generalize share * Rat.ofInt _ = q at edge ⊢
    clear ih found same least greatest within; grind only

theorem Known.Holds.error {k : Known} {p i most} (holds : k.Holds p run i) (isBounded : k.isBounded) (found : k.error = some most) :
    ∃ exact, k.form.outline.Relates (run.z i) exact ∧ magnitude (run.h i - exact) ≤ ofRat most := by
  obtain ⟨-, ⟨exact, related, near⟩, has, -⟩ := holds.bounded isBounded
  refine ⟨exact, related, ?_⟩
  unfold Known.error at found
  cases error : k.form.error <;> simp only [error, Option.elim, Option.ite_none_right_eq_some, Option.some.injEq] at found near
  · rw [near.resolve_right (by simp), AddCommGroup.sub_self, magnitude_zero]; exact found ▸ nonneg_ofRat Rat.le_refl
  rename_i e
  obtain ⟨⟨a, b, small, c⟩, rfl⟩ := found
  have a := nonneg_ofRat (R := R) a; have b := nonneg_ofRat (R := R) b; have c := nonneg_ofRat (R := R) c
  have room : (0 : R) < 1 - ofRat e.byValue := by have := (ofRat_lt (R := R)).2 small; rw [ofRat_ofNat] at this; clear near small; grind only
  have size := scale_le b (magnitude_le.2 ⟨Std.le_trans has.2.1 (int_le (Int.le_max_left _ k.hull.down)), Std.le_trans has.2.2 (int_le (Int.le_max_right k.hull.up _))⟩)
  have far := scale_le c (magnitude_le_farthest holds.argument.above holds.argument.below)
  have apart := scale_le b (show magnitude exact ≤ magnitude (run.h i) + magnitude (run.h i - exact) by clear near size far small; unfold magnitude; grind only)
  have near : magnitude (run.h i - exact) ≤ ofRat e.absolute + ofRat e.byValue * magnitude exact + ofRat e.byArgument * magnitude (run.z i) := by
    rcases near with same | ⟨_, is, near⟩
    · have := OrderedRing.mul_nonneg b (magnitude_nonneg exact); have := OrderedRing.mul_nonneg c (magnitude_nonneg (run.z i))
      rw [same, AddCommGroup.sub_self, magnitude_zero]; clear size far small apart same; grind only
    · exact (Option.some.inj is ▸ near).1
  simp only [ofRat_div, ofRat_add, ofRat_sub, ofRat_mul, ofRat_ofNat, ofRat_ofInt]
  rw [← scale_le_iff room, CommSemiring.mul_comm _ (_ / _), Field.div_mul_cancel (Preorder.ne_of_gt room)]
  generalize max k.hull.up k.hull.down = top at *; clear small error ‹_ ∨ _›; grind only

theorem le_mostOfSector {rising falling : Chords} {slope low high} {z h z' h' : R} (ahead : z ≤ z' → falling.Hold (-1) z h z' h')
    (behind : z' ≤ z → rising.Hold 1 z' h' z h) (above : ofRat low ≤ z' - z) (below : z' - z ≤ ofRat high) :
    h' - h - ofRat slope * (z' - z) ≤ ofRat (mostOfSector rising falling slope low high) := by
  have between (rate) {low high} (above : ofRat low ≤ z' - z) (below : z' - z ≤ ofRat high) : ofRat rate * (z' - z) ≤ ofRat (mostBetween rate low high) := by
    rw [mostBetween, ofRat_mul]; split
    · exact scale_le (nonneg_ofRat ‹_›) below
    · exact OrderedRing.mul_le_mul_of_nonpos_left above (ofRat_ofNat (R := R) 0 ▸ ofRat_le.2 (Rat.le_of_lt (Rat.not_le.1 ‹_›)))
  have first (order : z ≤ z') := between (-falling.slope - slope) (low := max low 0)
    (by rw [Rat.max_def]; split; rw [ofRat_ofNat]; exact OrderedAdd.sub_nonneg_iff.2 order; exact above) below
  have second (order : z' ≤ z) := between (rising.slope - slope) (high := min high 0) above
    (by rw [Rat.min_def]; split; exact below; rw [ofRat_ofNat]; clear between first ahead behind; grind only)
  have signs := And.intro (ofRat_le (R := R) (a := 0) (b := low)) (ofRat_lt (R := R) (a := high) (b := 0))
  simp only [mostOfSector]; generalize mostBetween _ (max low 0) _ = p, mostBetween _ low _ = q at first second ⊢
  have order := ofRat_le (R := R) (a := p + falling.slack) (b := q + rising.slack)
  simp only [Chords.Hold] at ahead behind; push_casts at ahead behind; push_ofRat at first second signs order
  simp only [Rat.max_def, apply_ite (ofRat (R := R)), ofRat_add]
  clear between; grind only

theorem Run.Within.sector (suits : s.Suits run) (within : run.Within s.toPrecision box) {i first second slope m k}
    (found : box.sector s i first second slope m = some k) : run.Within s.toPrecision (box.setIfInBounds i k) := by
  simp only [Box.sector, bind, Option.bind_eq_some_iff, guard, pure, failure, Option.ite_none_right_eq_some, Option.some.injEq] at found
  obtain ⟨-, ⟨⟨-, one, other, isFirst, isSecond⟩, -⟩, rising, rises, falling, falls, _, firstError, _, secondError,
    ahead, forth, behind, back, _, over, _, under, rfl⟩ := found
  have a := (within first one).argument; have b := (within second other).argument
  obtain ⟨h, left, near⟩ := (within first one).error isFirst firstError
  obtain ⟨h', right, close⟩ := (within second other).error isSecond secondError
  have forward (order : run.z first ≤ run.z second) := And.intro (Std.le_trans (int_le (Int.min_le_left _ box[second]!.argument.lower)) a.above)
    (And.intro order (Std.le_trans b.below (int_le (Int.le_max_right box[first]!.argument.upper _))))
  have backward (order : run.z second ≤ run.z first) := And.intro (Std.le_trans (int_le (Int.min_le_right box[first]!.argument.lower _)) b.above)
    (And.intro order (Std.le_trans a.below (int_le (Int.le_max_left _ box[second]!.argument.upper))))
  have forth := Box.mostOfArguments_sound suits within forth; have back := Box.mostOfArguments_sound suits within back
  have over := Box.mostOfArguments_sound suits within over; have under := Box.mostOfArguments_sound suits within under
  simp only [total, ofRat_neg, ofRat_ofNat] at forth back over under
  have apart : (ofRat (-behind) ≤ run.z second - run.z first ∧ run.z second - run.z first ≤ ofRat ahead) ∧
      ofRat (-ahead) ≤ run.z first - run.z second ∧ run.z first - run.z second ≤ ofRat behind := by
    simp only [ofRat_neg]; clear forward backward within; grind only
  have up := le_mostOfSector (slope := slope) (fun order => Outline.chords_sound falls (.inr rfl) (.inl ⟨left, right⟩) (forward order))
    (fun order => Outline.chords_sound rises (.inl rfl) (.inr ⟨right, left⟩) (backward order)) apart.1.1 apart.1.2
  have down := le_mostOfSector (slope := slope) (fun order => Outline.chords_sound falls (.inr rfl) (.inr ⟨right, left⟩) (backward order))
    (fun order => Outline.chords_sound rises (.inl rfl) (.inl ⟨left, right⟩) (forward order)) apart.2.1 apart.2.2
  rw [magnitude_le] at near close
  refine within.set fun valid => (within i valid).with ((within i valid).argument.within ?_ (Std.le_trans ?_ (le_ceil _)))
  · rw [Ring.intCast_neg]; refine OrderedAdd.neg_le_iff.1 (Std.le_trans ?_ (le_ceil _))
    simp only [ofRat_add]; clear forward backward within apart; grind only
  · simp only [ofRat_add]; clear forward backward within apart; grind only

end Netproof
