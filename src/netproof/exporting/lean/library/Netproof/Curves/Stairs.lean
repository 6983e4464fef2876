import Netproof.Curves.Shape
/-! The corners of a quantiser, a floor or a step. A split at a tie narrows the codes. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

variable {z h g m : R}

/-- The box on the grid around `z` and the heights between `one` and `other`. -/
def Corner.around (z one other : Rat) : Corner :=
  ⟨z.floor, z.ceil, min one.floor other.floor, max one.ceil other.ceil⟩

theorem Corner.around_beats {a one other : Rat} (height : Rat) (either : height = one ∨ height = other)
    (best : g * h - m * z ≤ g * ofRat height - m * ofRat a) : (Corner.around a one other).Beats g m z h := by
  refine ⟨ofRat a, ofRat height, floor_le a, le_ceil a, Std.le_trans (int_le ?_) (floor_le height),
    Std.le_trans (le_ceil height) (int_le ?_), best⟩ <;>
  rcases either with rfl | rfl <;> simp only [around] <;> omega

def Corner.at (z h : Rat) : Corner := .around z h h

theorem Corner.at_beats {a b : Rat} (best : g * h - m * z ≤ g * ofRat b - m * ofRat a) :
    (Corner.at a b).Beats g m z h := around_beats b (.inl rfl) best

/-- The value is `code·step`, and it jumps to the next at `(code + shift)·step`. Its codes run from
`least` to `greatest`, and are known to lie from `first` to `last`. -/
structure Stairs where
  (step shift : Rat)
  /-- Whether a tie above an even code goes up, and one above an odd code. -/
  (evenRises oddRises : Bool)
  (least greatest first last : Int)

def Stairs.rises (s : Stairs) (code : Int) : Bool := if code % 2 = 0 then s.evenRises else s.oddRises
def Stairs.height (s : Stairs) (code : Int) : Rat := Rat.ofInt code * s.step
def Stairs.tieAbove (s : Stairs) (code : Int) : Rat := s.height code + s.shift * s.step

/-- `z` is below `edge`, or on it if a tie does not rise. -/
def Under (rises : Bool) (z edge : R) : Prop := z ≤ edge ∧ (rises → z < edge)

theorem not_under {rises : Bool} {edge : R} : ¬ Under rises z edge ↔ edge ≤ z ∧ (¬ rises → edge < z) := by
  unfold Under; grind only

structure Stairs.Has (s : Stairs) (z h : R) (code : Int) : Prop where
  positive : 0 < s.step
  ordered : s.least ≤ s.first ∧ s.first ≤ code ∧ code ≤ s.last ∧ s.last ≤ s.greatest
  value : h = code * ofRat s.step
  left : s.least < code → ¬ Under (s.rises (code - 1)) z (ofRat (s.tieAbove (code - 1)))
  right : code < s.greatest → Under (s.rises code) z (ofRat (s.tieAbove code))

theorem Stairs.ofRat_height (s : Stairs) (code) : (ofRat (s.height code) : R) = code * ofRat s.step :=
  (ofRat_mul _ _).trans (congrArg (· * _) (ofRat_int code))

theorem Stairs.ofRat_tie (s : Stairs) (code) :
    (ofRat (s.tieAbove code) : R) = code * ofRat s.step + ofRat s.shift * ofRat s.step := by
  simp only [tieAbove, ofRat_add, ofRat_mul, ofRat_height]

/-- The last tie that is not above `z`. -/
def Stairs.tieBefore (s : Stairs) (z : Rat) : Int := (z / s.step - s.shift).floor

def Stairs.codeAt (s : Stairs) (z : Rat) : Int :=
  let tie := s.tieBefore z
  max s.least (min s.greatest (if s.tieAbove tie = z ∧ !s.rises tie then tie else tie + 1))

def Stairs.firstOn (s : Stairs) (lower : Rat) : Int := max s.first (s.codeAt lower)
def Stairs.lastOn (s : Stairs) (upper : Rat) : Int := min s.last (s.codeAt upper)

/-- The tops of the jumps lie on one line and their feet on another. -/
def Stairs.corners (s : Stairs) (lower upper : Rat) : List Corner :=
  let a := s.firstOn lower
  let b := s.lastOn upper
  if b < a then []
  else .at lower (s.height a) :: .at upper (s.height b) :: if a = b then [] else
    [.around (s.tieAbove a) (s.height a) (s.height (a + 1)),
     .around (s.tieAbove (b - 1)) (s.height (b - 1)) (s.height b)]

variable {s : Stairs} {code cut : Int} {lower upper : Rat}

theorem Stairs.tie_lt (positive : 0 < s.step) {a b : Int} (less : a < b) : (ofRat (s.tieAbove a) : R) < ofRat (s.tieAbove b) := by
  have := scale_lt (pos_ofRat (R := R) positive) (int_lt less)
  rw [ofRat_tie, ofRat_tie]; grind only

/-- The codes up to `cut` lie under its tie, and the others do not. -/
theorem Stairs.Has.under (has : s.Has z h code) (inner : s.least ≤ cut ∧ cut < s.greatest) :
    Under (s.rises cut) z (ofRat (s.tieAbove cut)) ↔ code ≤ cut := by
  have ordered := has.ordered
  by_cases side : code ≤ cut <;> simp only [side, iff_true, iff_false]
  · have under := has.right (by omega)
    rcases Int.le_iff_eq_or_lt.1 side with rfl | less
    · exact under
    have := s.tie_lt (R := R) has.positive less; have := under.1; unfold Under; clear ordered inner under; grind only
  · have over := has.left (by omega)
    rcases Int.le_iff_eq_or_lt.1 (show cut ≤ code - 1 by omega) with rfl | less
    · exact over
    have := s.tie_lt (R := R) has.positive less; have := (not_under.1 over).1; unfold Under; clear ordered inner over; grind only

theorem Stairs.Has.between (has : s.Has z h code) (above : ofRat lower ≤ z) (below : z ≤ ofRat upper) :
    s.firstOn lower ≤ code ∧ code ≤ s.lastOn upper := by
  have ordered := has.ordered
  have positive := pos_ofRat (R := R) has.positive
  have around (a : Rat) : (ofRat (s.tieAbove (s.tieBefore a)) : R) ≤ ofRat a ∧ (ofRat a : R) < ofRat (s.tieAbove (s.tieBefore a + 1)) := by
    have low := scale_le (Preorder.le_of_lt positive) (floor_le (a / s.step - s.shift))
    have high := scale_lt positive (ofRat_lt.2 (a / s.step - s.shift).lt_floor_add_one)
    have cancel := Field.div_mul_cancel (x := (ofRat a : R)) (Preorder.ne_of_gt positive)
    rw [← tieBefore] at low high; push_ofRat at low high; simp only [ofRat_tie]; push_casts at high ⊢
    generalize (ofRat a / ofRat s.step : R) = q, s.tieBefore a = k at *; clear ordered; rw [← cancel]; grind only
  have order {a b : Int} (most : (ofRat (s.tieAbove a) : R) < ofRat (s.tieAbove b)) : a < b :=
    Int.not_le.1 fun wrong => (Int.le_iff_eq_or_lt.1 wrong).elim (fun same => Preorder.lt_irrefl _ (same ▸ most))
      fun less => Preorder.not_gt_of_lt most (s.tie_lt has.positive less)
  have first (inner : code < s.greatest) : s.tieBefore lower < code ∨
      s.tieBefore lower = code ∧ s.tieAbove code = lower ∧ !s.rises code := by
    have ⟨weak, strong⟩ := has.right inner; have := (around lower).1
    by_cases less : (ofRat (s.tieAbove (s.tieBefore lower)) : R) < ofRat (s.tieAbove code)
    · exact .inl (order less)
    have same : (ofRat (s.tieAbove code) : R) = ofRat lower := by clear around order ordered strong; grind only
    have := (around lower).2; have := @order code (s.tieBefore lower + 1) (same ▸ this)
    refine (Int.le_iff_eq_or_lt.1 (show code ≤ s.tieBefore lower by omega)).elim (fun equal => .inr ⟨equal.symm,
      Rat.le_antisymm (ofRat_le.1 (Std.le_of_eq same)) (ofRat_le.1 (Std.le_of_eq same.symm)), ?_⟩) fun more => ?_
    · clear around order ordered; grind only
    · have := s.tie_lt (R := R) has.positive more; clear around order ordered strong; grind only
  have last (inner : s.least < code) : code - 1 ≤ s.tieBefore upper ∧ (s.tieAbove (code - 1) = upper → s.rises (code - 1)) := by
    have ⟨weak, strong⟩ := not_under.1 (has.left inner); have := (around upper).2
    refine ⟨Int.le_of_lt_add_one (order (by clear around order ordered strong first; grind only)), fun same => ?_⟩
    rw [same] at strong; clear around order ordered first same; grind only
  simp only [firstOn, lastOn, codeAt]; clear around order has above below positive
  constructor <;> grind

theorem Stairs.corners_sound (has : s.Has z h code) (above : ofRat lower ≤ z) (below : z ≤ ofRat upper) :
    ∃ c ∈ s.corners lower upper, c.Beats g m z h := by
  obtain ⟨first, last⟩ := has.between above below
  obtain ⟨-, _, rfl, left, right⟩ := has
  have left inner := (not_under.1 (left inner)).1; have right inner := (right inner).1
  simp only [ofRat_tie, Ring.intCast_sub, Ring.intCast_one] at left right
  have : s.least ≤ s.firstOn lower ∧ s.lastOn upper ≤ s.greatest := by simp only [firstOn, lastOn]; omega
  simp only [corners]
  generalize s.firstOn lower = a, s.lastOn upper = b at *
  rw [if_neg (by omega)]
  have along {a b : Int} (first : a ≤ code) (last : code ≤ b) :=
    line_at_end (R := R) ((g - m) * ofRat s.step) (int_le first) (int_le last)
  rcases Std.le_total (a := 0) (b := m) with sign | sign
  · by_cases lowest : code = a
    · have := scale_le sign above
      exact ⟨_, .head _, Corner.at_beats (by rw [ofRat_height, ← lowest]; clear along left right ‹s.least < code → ¬ _› ‹code < _ → Under _ _ _›; grind only)⟩
    have := scale_le sign (left (by omega))
    rw [if_neg (by omega)]
    rcases along (a := a + 1) (by omega) last with best | best <;> clear along left right ‹s.least < code → ¬ _› ‹code < _ → Under _ _ _›
    · exact ⟨_, .tail _ (.tail _ (.head _)), Corner.around_beats _ (.inr rfl)
        (by rw [ofRat_height, ofRat_tie]; push_casts at best ⊢; grind only)⟩
    · exact ⟨_, .tail _ (.tail _ (.tail _ (.head _))), Corner.around_beats _ (.inr rfl)
        (by rw [ofRat_height, ofRat_tie]; push_casts; grind only)⟩
  · have sign : 0 ≤ -m := by clear along left right ‹s.least < code → ¬ _› ‹code < _ → Under _ _ _›; grind only
    by_cases highest : code = b
    · have := scale_le sign below
      exact ⟨_, .tail _ (.head _),
        Corner.at_beats (by rw [ofRat_height, ← highest]; clear along left right ‹s.least < code → ¬ _› ‹code < _ → Under _ _ _›; grind only)⟩
    have := scale_le sign (right (by omega))
    rw [if_neg (by omega)]
    rcases along (b := b - 1) first (by omega) with best | best <;> clear along left right ‹s.least < code → ¬ _› ‹code < _ → Under _ _ _›
    · exact ⟨_, .tail _ (.tail _ (.head _)), Corner.around_beats _ (.inl rfl)
        (by rw [ofRat_height, ofRat_tie]; grind only)⟩
    · exact ⟨_, .tail _ (.tail _ (.tail _ (.head _))), Corner.around_beats _ (.inl rfl)
        (by rw [ofRat_height, ofRat_tie]; push_casts at best ⊢; grind only)⟩


/-- Its codes on one side of a split at `value`, if that is one of its ties. -/
def Stairs.half (s : Stairs) (value : Rat) (rises keepsBelow : Bool) : Stairs :=
  let cut := s.tieBefore value
  if s.least ≤ cut ∧ cut < s.greatest ∧ s.tieAbove cut = value ∧ s.rises cut = rises then
    if keepsBelow then { s with last := min s.last cut } else { s with first := max s.first (cut + 1) }
  else s

theorem Stairs.Has.half (has : s.Has z h code) {value rises keepsBelow} (side : Under rises z (ofRat value) ↔ keepsBelow = true) :
    (s.half value rises keepsBelow).Has z h code := by
  unfold Stairs.half; dsimp only; split
  rotate_left
  · exact has
  obtain ⟨least, greatest, tie, same⟩ := ‹_ ∧ _›
  have under := has.under ⟨least, greatest⟩; have := has.ordered
  rw [tie, same, side] at under
  split <;> simp only [*, true_iff, Bool.false_eq_true, false_iff] at under <;>
    exact ⟨has.positive, by dsimp only; omega, has.value, has.left, has.right⟩

end Netproof
