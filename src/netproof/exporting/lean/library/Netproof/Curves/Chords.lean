import Netproof.Curves.Forms
/-! Bounds on the slope of a curve's chords, which relate the twin units of two runs. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- From any point to a later one, `sign·h` rises by at least `slope` times the distance, less `slack`. -/
structure Chords where
  (slope slack : Rat)

def Chords.Hold (c : Chords) (sign : Int) (z h z' h' : R) : Prop := ofRat c.slope * (z' - z) - ofRat c.slack ≤ sign * (h' - h)

/-- The slopes of the pieces that meet the interval from `start` on, if the kinks rise. -/
def slopesOn (lower upper : Rat) : (start slope : Rat) → (hinges : List (Rat × Rat)) → Option (List Rat)
  | start, slope, [] => some (if start < upper then [slope] else [])
  | start, slope, (kink, bend) :: rest =>
    let stop := max kink lower
    if start ≤ stop then (slopesOn lower upper stop (slope + bend) rest).map fun later => if start < stop ∧ start < upper then slope :: later else later
    else none

def Shape.polyline : Shape → Polyline
  | .identity => { slope := 1 }
  | .relu => { slope := 0, hinges := [(0, 1)] }
  | .curve c => c

def leastOf (list : List Rat) : Rat := list.foldr min (list.headD 0)

def Polyline.chords (c : Polyline) (sign : Int) (lower upper : Rat) : Option Chords :=
  if c.relative = 0 then (slopesOn lower upper lower c.slope c.hinges).map fun slopes => ⟨leastOf (slopes.map (.ofInt sign * ·)), 2 * c.absolute⟩ else none

/-- The mean height of a hull's first corner, and of its last. -/
def Hull.heights (hull : Hull) : Int × Int :=
  let height (c : Option Corner) := c.elim 0 fun c => (c.hLow + c.hHigh) / 2
  (height hull.corners.head?, height hull.corners.getLast?)

/-- How far `2^30·sign·h - slope·z` strays from some rising broken line, which is `height` at `start`. -/
def strayOn {f unit} (sign slope : Int) : List (Span f unit) → (start height : Int) → Option Int
  | [], _, _ => some 0
  | s :: rest, start, height =>
    s.hull.bind fun hull =>
      let rise := max 0 ((1073741824 * sign * hull.heights.2 - slope * s.stop - height) / (s.stop - start))
      let base := height - rise * start
      if s.start = start ∧ start ≤ s.stop then
        (strayOn sign slope rest s.stop (base + rise * s.stop)).map <| max <|
          max (gain (1073741824 * sign) (slope + rise) hull.corners - base) (gain (-(1073741824 * sign)) (-(slope + rise)) hull.corners + base)
      else none

def Atlas.chords (a : Atlas) (fine : Fineness) (sign lower upper : Int) : Option Chords :=
  let spans := a.spans { fine with pieces := 8 * fine.pieces } lower upper
  let slopes := spans.filterMap fun s => s.piece.map fun p => 1073741824 * sign * p.val.line.slope / p.val.radius
  let slope := slopes.min?.getD 0
  let first := (spans.head?.bind (·.hull)).elim 0 (·.heights.1)
  (strayOn sign slope spans lower (1073741824 * sign * first - slope * lower)).map fun stray => ⟨mkRat slope 1073741824, mkRat (2 * stray) 1073741824⟩

/-- For two units with the same curve. -/
def Outline.chords (fine : Fineness) (sign lower upper : Int) : Outline → Outline → Option Chords
  | .shape s, .shape other => if s = other then s.polyline.chords sign (.ofInt lower) (.ofInt upper) else none
  | .formula a, .formula b => if a.unit = b.unit ∧ a.formula = b.formula then a.chords fine sign lower upper else none
  | _, _ => none

variable {z h z' h' : R} {sign : Int} {c : Chords}

theorem slopesOn_sound {lower upper start slope hinges slopes} {least sign : R} (found : slopesOn lower upper start slope hinges = some slopes)
    (low : ∀ s ∈ slopes, least ≤ sign * ofRat s) (inside : ofRat lower ≤ z ∧ z ≤ z' ∧ z' ≤ ofRat upper) :
    least * (ramp (z' - ofRat start) - ramp (z - ofRat start)) ≤
      sign * (ofRat slope * (ramp (z' - ofRat start) - ramp (z - ofRat start)) + (bends hinges z' - bends hinges z)) := by
  have piece {slope} {run : R} (nonneg : 0 ≤ run) (either : least ≤ sign * ofRat slope ∨ run = 0) :
      least * run ≤ sign * ofRat slope * run :=
    either.elim (OrderedRing.mul_le_mul_of_nonneg_right · nonneg) fun none => by rw [none, Semiring.mul_zero, Semiring.mul_zero]; exact Std.le_refl _
  induction hinges generalizing start slope slopes with
  | nil =>
    obtain rfl := Option.some.inj found
    have := piece (slope := slope) (run := ramp (z' - ofRat start) - ramp (z - ofRat start)) (by clear piece low found; unfold ramp; grind only)
      (if early : start < upper then .inl (low _ (by simp [early])) else .inr (by
        have := (ofRat_le (R := R)).2 (Rat.not_lt.1 early); clear piece low found early; unfold ramp; grind only))
    simp only [bends, total]; clear piece low found; grind only
  | cons hinge rest ih =>
    obtain ⟨kink, bend⟩ := hinge
    simp only [slopesOn, Option.ite_none_right_eq_some, Option.map_eq_some_iff] at found
    obtain ⟨ordered, later, found, rfl⟩ := found
    have ih := ih found fun s is => low s (by split <;> simp [is])
    have same : ramp (z' - ofRat (max kink lower)) - ramp (z - ofRat (max kink lower)) = ramp (z' - ofRat kink) - ramp (z - ofRat kink) := by
      have order := ofRat_le (R := R) (a := kink) (b := lower)
      clear piece low found ih ordered; rw [Rat.max_def]; split <;> unfold ramp <;> grind only
    generalize max kink lower = stop at *
    have order := (ofRat_le (R := R)).2 ordered
    have := piece (slope := slope)
      (run := ramp (z' - ofRat start) - ramp (z - ofRat start) - (ramp (z' - ofRat stop) - ramp (z - ofRat stop)))
      (by clear piece low found ih same ordered; unfold ramp; grind only)
      (if early : start < stop ∧ start < upper then .inl (low _ (by simp [early])) else .inr (by
        simp only [← ofRat_lt (R := R)] at early; clear piece low found ih same ordered; unfold ramp; grind only))
    simp only [bends, total, ofRat_add, same] at ih this ⊢; clear piece low found same ordered; grind only

theorem Polyline.chords_sound {p : Polyline} {lower upper} (found : p.chords sign lower upper = some c) (either : sign = 1 ∨ sign = -1)
    (first : (Shape.curve p).Relates z h) (second : (Shape.curve p).Relates z' h') (inside : ofRat lower ≤ z ∧ z ≤ z' ∧ z' ≤ ofRat upper) :
    c.Hold sign z h z' h' := by
  simp only [chords, Option.ite_none_right_eq_some, Option.map_eq_some_iff] at found
  obtain ⟨exact, slopes, found, rfl⟩ := found
  have least (list : List Rat) (start) : ∀ s ∈ list, list.foldr min start ≤ s := by
    clear found first second inside; induction list <;> grind
  have rises := slopesOn_sound (sign := (sign : R)) found (fun s is => by
    rw [← ofRat_ofInt, ← ofRat_mul]; exact ofRat_le.2 (least (slopes.map (.ofInt sign * ·)) ((slopes.map (.ofInt sign * ·)).headD 0) _ (List.mem_map_of_mem is))) inside
  rw [show ramp (z' - ofRat lower) - ramp (z - ofRat lower) = z' - z by clear rises least found first second; unfold ramp; grind only, ← leastOf] at rises
  simp only [Shape.Relates, exact, show (0 : Rat).abs = 0 from rfl, ofRat_ofNat, magnitude_le, value] at first second
  simp only [Chords.Hold, ofRat_mul, ofRat_ofNat]; generalize leastOf _ = slope at *; clear least found exact
  rcases either with rfl | rfl <;> push_casts at rises ⊢ <;> grind only

theorem Shape.Relates.polyline {s : Shape} (related : s.Relates z h) : (Shape.curve s.polyline).Relates z h := by
  cases s
  case curve => exact related
  all_goals
    simp only [Relates, Shape.polyline, Polyline.value, bends, total, show (0 : Rat).abs = 0 from rfl, ofRat_ofNat, magnitude_le,
      show z - 0 = z by clear related; grind only] at related ⊢
    grind only

theorem strayOn_sound {f unit slope} {spans : List (Span f unit)} {start height stray} (found : strayOn sign slope spans start height = some stray) :
    ∃ line : R → R, (∀ a b, a ≤ b → line a ≤ line b) ∧ (∀ a, a ≤ (start : R) → line a = height) ∧
      ∀ x y : R, f.Gives x y → ∀ s ∈ spans, s.Has (unit * x) → (start : R) ≤ unit * x ∧
        magnitude (((1073741824 * sign : Int) : R) * (unit * y) - slope * (unit * x) - line (unit * x)) ≤ (stray : R) := by
  induction spans generalizing start height stray with
  | nil => exact ⟨fun _ => height, fun _ _ _ => Std.le_refl _, fun _ _ => rfl, fun _ _ _ _ is => (List.not_mem_nil is).elim⟩
  | cons s rest ih =>
    obtain ⟨hull, enclosed, found⟩ := Option.bind_eq_some_iff.1 found
    dsimp only at found
    generalize 1073741824 * sign = g at *
    generalize rising : max 0 (_ / (s.stop - start)) = rise at found
    have nonneg := int_le (R := R) (show 0 ≤ rise by omega); clear rising
    simp only [Option.ite_none_right_eq_some, Option.map_eq_some_iff] at found
    obtain ⟨⟨rfl, ordered⟩, most, onward, rfl⟩ := found
    obtain ⟨later, monotone, flat, near⟩ := ih onward
    have ordered := int_le (R := R) ordered; clear ih onward found; push_casts at nonneg flat
    refine ⟨fun a => later a - rise * (ramp (s.stop - a) - ramp (s.start - a)), fun a b order => ?_, fun a early => ?_, fun x y gives other is has => ?_⟩ <;> dsimp only
    · have := monotone a b order
      have := scale_le nonneg (show ramp (s.stop - b) - ramp (s.start - b) ≤ ramp (s.stop - a) - ramp (s.start - a) by
        clear monotone flat near; unfold ramp; grind only)
      clear monotone flat near; grind only
    · rw [flat a (Std.le_trans early ordered), show ramp (s.stop - a) - ramp (s.start - a) = s.stop - s.start by
        clear monotone flat near; unfold ramp; grind only]
      clear monotone flat near; grind only
    rcases List.mem_cons.1 is with rfl | is
    · have beaten := (Span.hull_sound gives has enclosed).1
      have up := le_gain (g := g) (m := slope + rise) (beaten _ _); have down := le_gain (g := -g) (m := -(slope + rise)) (beaten _ _)
      refine ⟨has.1, Std.le_trans ?_ (int_le (Int.le_max_left _ _))⟩
      obtain ⟨_, before⟩ := has
      rw [flat _ before, show ramp (other.stop - unit * x) - ramp (other.start - unit * x) = other.stop - unit * x by
        clear monotone flat near beaten up down; unfold ramp; grind only, magnitude_le]
      refine ⟨Std.le_trans ?_ (int_le (Int.le_max_left _ _)), Std.le_trans ?_ (int_le (Int.le_max_right _ _))⟩ <;>
        generalize gain g _ _ = top, gain (-g) _ _ = bottom at * <;> push_casts at up down ⊢ <;> clear monotone flat near beaten is <;> grind only
    obtain ⟨late, close⟩ := near x y gives other is has
    refine ⟨Std.le_trans ordered late, Std.le_trans (Std.le_of_eq (congrArg _ ?_)) (Std.le_trans close (int_le (Int.le_max_right _ _)))⟩
    rw [show ramp (s.stop - unit * x) - ramp (s.start - unit * x) = 0 by clear monotone flat near close; unfold ramp; grind only]
    clear monotone flat near close; grind only

theorem Outline.chords_sound {o o' : Outline} {fine lower upper} (found : o.chords fine sign lower upper o' = some c) (either : sign = 1 ∨ sign = -1)
    (related : o.Relates z h ∧ o'.Relates z' h' ∨ o'.Relates z h ∧ o.Relates z' h') (inside : (lower : R) ≤ z ∧ z ≤ z' ∧ z' ≤ (upper : R)) :
    c.Hold sign z h z' h' := by
  unfold chords at found; split at found
  · obtain ⟨rfl, chords⟩ := Option.ite_none_right_eq_some.1 found
    obtain ⟨first, second⟩ := related.elim id id
    exact Polyline.chords_sound chords either (Shape.Relates.polyline first) (Shape.Relates.polyline second) (by simpa only [ofRat_ofInt] using inside)
  rotate_left
  · cases found
  rename_i a b
  obtain ⟨⟨unit, formula⟩, found⟩ := Option.ite_none_right_eq_some.1 found
  simp only [Relates, ← unit, ← formula, or_self] at related
  obtain ⟨⟨x, y, rfl, rfl, first⟩, x', y', rfl, rfl, second⟩ := related
  simp only [Atlas.chords, Option.map_eq_some_iff] at found
  obtain ⟨stray, strays, rfl⟩ := found
  obtain ⟨line, monotone, -, near⟩ := strayOn_sound (R := R) strays
  obtain ⟨s, one, has⟩ := a.spans_cover { fine with pieces := 8 * fine.pieces } inside.1 (Std.le_trans inside.2.1 inside.2.2)
  obtain ⟨s', other, also⟩ := a.spans_cover { fine with pieces := 8 * fine.pieces } (Std.le_trans inside.1 inside.2.1) inside.2.2
  have left := magnitude_le.1 (near x y first s one has).2; have right := magnitude_le.1 (near x' y' second s' other also).2
  have rises := monotone _ _ inside.2.1
  clear found strays near monotone one other has also
  generalize Option.getD _ (0 : Int) = slope at *
  have p := ofRat_mkRat (R := R) slope (d := 1073741824) (by decide); have q := ofRat_mkRat (R := R) (2 * stray) (d := 1073741824) (by decide)
  rw [Int.two_mul] at q ⊢
  rw [Ring.intCast_mul, show ((1073741824 : Int) : R) = ((1073741824 : Nat) : R) from Ring.intCast_natCast 1073741824, ← p] at left right
  rw [Chords.Hold, ← scale_le_iff (nat_pos (show 0 < 1073741824 by decide))]; dsimp only
  generalize mkRat slope _ = m, mkRat (stray + stray) _ = e at *; generalize ((1073741824 : Nat) : R) = one at *
  push_casts at q; clear p either; grind only

end Netproof
