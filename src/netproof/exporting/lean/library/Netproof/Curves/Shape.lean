import Netproof.Field
/-! Activations as the checker sees them: a linear objective is greatest at one of a few corners. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- `h = base + slope·z + sum of bend·max(z - kink, 0)`, to within `relative·|z| + absolute`,
provided that `|z| ≤ reach`. -/
structure Polyline where
  base : Rat := 0
  slope : Rat
  /-- (kink, bend) -/
  hinges : List (Rat × Rat) := []
  relative : Rat := 0
  absolute : Rat := 0
  reach : Option Rat := none
  deriving DecidableEq

/-- The two common activations need only integers, which the kernel is faster at. -/
inductive Shape
  | identity
  | relu
  | curve (curve : Polyline)
  deriving DecidableEq

noncomputable def bends (hinges : List (Rat × Rat)) (z : R) : R :=
  total (fun hinge => ofRat hinge.2 * ramp (z - ofRat hinge.1)) hinges

noncomputable def Polyline.value (c : Polyline) (z : R) : R :=
  ofRat c.base + ofRat c.slope * z + bends c.hinges z

def Shape.Allows (z : R) : Shape → Prop
  | .curve c => ∀ reach ∈ c.reach, magnitude z ≤ ofRat reach
  | _ => True

def Shape.Relates (z h : R) : Shape → Prop
  | .identity => h = z
  | .relu => h = ramp z
  | .curve c => magnitude (h - c.value z) ≤ ofRat c.relative.abs * magnitude z + ofRat c.absolute

/-- A box around a corner of the activation's graph. -/
structure Corner where
  zLow : Int
  zHigh : Int
  hLow : Int
  hHigh : Int

def Corner.point (z h : Int) : Corner := ⟨z, z, h, h⟩

def farthest (lower upper : Int) : Rat := (max upper (-lower) : Int)

def Polyline.at (c : Polyline) (z : Rat) : Rat :=
  c.base + c.slope * z + c.hinges.foldr (fun (kink, bend) sum => bend * max (z - kink) 0 + sum) 0

def Polyline.corners (c : Polyline) (lower upper : Int) : List Corner :=
  let error := c.relative.abs * farthest lower upper + c.absolute
  let kinks := (c.hinges.map (·.1)).filter fun kink : Rat => lower ≤ kink ∧ kink ≤ upper
  ((lower : Rat) :: (upper : Rat) :: kinks).map fun z =>
    ⟨z.floor, z.ceil, (c.at z - error).floor, (c.at z + error).ceil⟩

def Shape.corners (lower upper : Int) : Shape → List Corner
  | .identity => [.point lower lower, .point upper upper]
  | .relu =>
    if upper ≤ 0 then [.point lower 0, .point upper 0]
    else if 0 ≤ lower then [.point lower lower, .point upper upper]
    else [.point lower 0, .point 0 0, .point upper upper]
  | .curve c => c.corners lower upper

def Shape.allows (lower upper : Int) : Shape → Bool
  | .curve c => c.reach.all fun reach => farthest lower upper ≤ reach
  | _ => true

variable {lower upper : Int} {z h : R}

theorem magnitude_le_farthest (above : (lower : R) ≤ z) (below : z ≤ (upper : R)) :
    magnitude z ≤ ofRat (farthest lower upper) := by
  have := int_le (R := R) (Int.le_max_left upper (-lower))
  have other := int_le (R := R) (Int.le_max_right upper (-lower))
  rw [Ring.intCast_neg] at other
  rw [farthest, ofRat_int, magnitude_le]; grind

theorem Shape.allows_sound {shape : Shape} (checked : shape.allows lower upper)
    (above : (lower : R) ≤ z) (below : z ≤ (upper : R)) : shape.Allows z := by
  cases shape <;> try trivial
  intro reach member
  simp only [allows, Option.mem_def.1 member, Option.all_some, decide_eq_true_eq] at checked
  exact Std.le_trans (magnitude_le_farthest above below) (ofRat_le.2 checked)

theorem line_at_end (slope : R) {a b : R} (above : a ≤ z) (below : z ≤ b) :
    slope * z ≤ slope * a ∨ slope * z ≤ slope * b := by
  rcases Std.le_total (a := 0) (b := slope) with sign | sign
  · exact .inr (scale_le sign below)
  · exact .inl (OrderedRing.mul_le_mul_of_nonpos_left above sign)

theorem bends_at_corner (g : R) (hinges : List (Rat × Rat)) (slope : R) {a b : Rat}
    (above : ofRat a ≤ z) (below : z ≤ ofRat b) :
    ∃ p, (p = a ∨ p = b ∨ p ∈ hinges.map (·.1)) ∧ a ≤ p ∧ p ≤ b ∧
      slope * z + g * bends hinges z ≤ slope * ofRat p + g * bends hinges (ofRat p) := by
  induction hinges generalizing slope a b with
  | nil =>
    have ordered := ofRat_le.1 (Std.le_trans above below)
    rcases line_at_end slope above below with best | best
    · exact ⟨a, .inl rfl, Rat.le_refl, ordered, OrderedAdd.add_le_left best _⟩
    · exact ⟨b, .inr (.inl rfl), ordered, Rat.le_refl, OrderedAdd.add_le_left best _⟩
  | cons hinge rest ih =>
    obtain ⟨kink, bend⟩ := hinge
    simp only [bends, total, List.map_cons, List.mem_cons] at ih ⊢
    rcases Std.le_total (a := z) (b := ofRat kink) with side | side
    · have inside : z ≤ ofRat (min b kink) := by rw [Rat.min_def]; split <;> assumption
      obtain ⟨p, corner, low, high, best⟩ := ih slope above inside
      have : (ofRat p : R) ≤ ofRat kink := ofRat_le.2 (by clear ih best; grind)
      refine ⟨p, by clear ih best; grind, low, by clear ih best; grind, ?_⟩
      rw [show ramp (z - ofRat kink) = 0 from if_pos (by clear ih best; grind),
        show ramp (ofRat p - ofRat kink : R) = 0 from if_pos (by clear ih best; grind)]
      clear ih corner; grind
    · have inside : ofRat (max a kink) ≤ z := by rw [Rat.max_def]; split <;> assumption
      obtain ⟨p, corner, low, high, best⟩ := ih (slope + g * ofRat bend) inside below
      have : (ofRat kink : R) ≤ ofRat p := ofRat_le.2 (by clear ih best; grind)
      refine ⟨p, by clear ih best; grind, by clear ih best; grind, high, ?_⟩
      have rising (w : R) (h : ofRat kink ≤ w) : ramp (w - ofRat kink) = w - ofRat kink := by
        clear ih best; unfold ramp; grind
      rw [rising _ side, rising _ this]
      clear ih corner rising; grind

theorem Polyline.ofRat_at (c : Polyline) (p : Rat) : (ofRat (c.at p) : R) = c.value (ofRat p) := by
  simp only [Polyline.at, Polyline.value, ofRat_add, ofRat_mul, bends]; congr 1
  induction c.hinges with
  | nil => exact ofRat_ofNat 0
  | cons hinge rest ih =>
    have order := ofRat_le (R := R) (a := p - hinge.1) (b := 0)
    push_ofRat at order
    simp only [List.foldr_cons, total, ofRat_add, ofRat_mul, ih]; congr 2
    simp only [ramp, order, Rat.max_def]; split <;> push_ofRat

/-- Some point of the corner's box does as well on `g·h - m·z` as the point `(z, h)`. -/
def Corner.Beats (c : Corner) (g m z h : R) : Prop :=
  ∃ z' h' : R, (c.zLow : R) ≤ z' ∧ z' ≤ (c.zHigh : R) ∧ (c.hLow : R) ≤ h' ∧ h' ≤ (c.hHigh : R) ∧
    g * h - m * z ≤ g * h' - m * z'

theorem floor_le (q : Rat) : (q.floor : R) ≤ ofRat q := ofRat_int (R := R) _ ▸ ofRat_le.2 q.floor_le
theorem le_ceil (q : Rat) : ofRat q ≤ (q.ceil : R) := ofRat_int (R := R) _ ▸ ofRat_le.2 Rat.le_ceil

theorem Polyline.corners_sound {c : Polyline} (related : (Shape.curve c).Relates z h)
    (above : (lower : R) ≤ z) (below : z ≤ (upper : R)) (g m : R) :
    ∃ corner ∈ c.corners lower upper, corner.Beats g m z h := by
  obtain ⟨p, corner, low, high, best⟩ := bends_at_corner g c.hinges (g * ofRat c.slope - m)
    (ofRat_int (R := R) lower ▸ above) (ofRat_int (R := R) upper ▸ below)
  refine ⟨_, List.mem_map.2 ⟨p, ?_, rfl⟩, ofRat p, c.value (ofRat p) + (h - c.value z),
    floor_le p, le_ceil p, ?_⟩
  · simp only [List.mem_cons, List.mem_filter, decide_eq_true_eq]
    exact corner.imp_right (·.imp_right (⟨·, low, high⟩))
  have nonneg : (0 : R) ≤ ofRat c.relative.abs := ofRat_ofNat (R := R) 0 ▸ ofRat_le.2 Rat.abs_nonneg
  have far := scale_le nonneg (magnitude_le_farthest above below)
  have error := magnitude_le.1 related
  clear corner low high related
  refine ⟨Std.le_trans (floor_le _) ?_, Std.le_trans ?_ (le_ceil _), ?_⟩
  · simp only [ofRat_sub, ofRat_add, ofRat_mul, c.ofRat_at]; grind
  · simp only [ofRat_add, ofRat_mul, c.ofRat_at]; grind
  · simp only [Polyline.value]; grind only

theorem Shape.corners_sound {shape : Shape} (related : shape.Relates z h)
    (above : (lower : R) ≤ z) (below : z ≤ (upper : R)) (g m : R) :
    ∃ corner ∈ shape.corners lower upper, corner.Beats g m z h := by
  have point (a b : Int) (best : g * h - m * z ≤ g * b - m * a) : (Corner.point a b).Beats g m z h :=
    ⟨a, b, Std.le_refl _, Std.le_refl _, Std.le_refl _, Std.le_refl _, best⟩
  have rising {a b : Int} (same : h = z) (above : (a : R) ≤ z) (below : z ≤ (b : R)) :
      (Corner.point a a).Beats g m z h ∨ (Corner.point b b).Beats g m z h :=
    (line_at_end (g - m) above below).imp (fun _ => point _ _ (by rw [same]; grind only))
      (fun _ => point _ _ (by rw [same]; grind only))
  have flat {a b : Int} (zero : h = 0) (above : (a : R) ≤ z) (below : z ≤ (b : R)) :
      (Corner.point a 0).Beats g m z h ∨ (Corner.point b 0).Beats g m z h :=
    (line_at_end (-m) above below).imp (fun _ => point _ _ (by rw [zero]; push_casts; grind only))
      (fun _ => point _ _ (by rw [zero]; push_casts; grind only))
  have zero : ((0 : Int) : R) = 0 := Ring.intCast_zero
  cases shape with
  | identity => simpa [corners] using rising related above below
  | curve c => exact c.corners_sound related above below g m
  | relu =>
    have off (side : z ≤ ((0 : Int) : R)) : h = 0 := related.trans (if_pos (zero ▸ side))
    have on (side : ((0 : Int) : R) ≤ z) : h = z :=
      related.trans (by clear point rising flat; unfold ramp; grind)
    simp only [corners]
    split
    · simpa using flat (off (Std.le_trans below (int_le ‹_›))) above below
    split
    · simpa using rising (on (Std.le_trans (int_le ‹_›) above)) above below
    rcases Std.le_total (a := z) (b := ((0 : Int) : R)) with side | side
    · rcases flat (off side) above side with best | best <;> simp [best]
    · rcases rising (on side) side below with best | best <;> simp [best]

end Netproof
