import Netproof.Curves.Pieces
import Netproof.Curves.Stairs
import Netproof.Statement.Graph
/-! Every activation as the direct checker sees it, with its own rounding error. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

variable {z h : R} {lower upper : Int} {fine : Fineness}

inductive Outline
  | shape (shape : Shape)
  | formula (atlas : Atlas)
  | stairs (stairs : Stairs)

def Outline.Relates (z h : R) : Outline → Prop
  | .shape s => s.Relates z h
  | .formula a => ∃ x y, z = a.unit * x ∧ h = a.unit * y ∧ a.formula.Gives x y
  | .stairs s => ∃ code, s.Has z h code

/-- `g·h - m·z`. Each operation on long numbers allocates, and most corners need only one. -/
def Corner.gain (c : Corner) (g m : Int) : Int :=
  let (h, z) := (if 0 ≤ g then c.hHigh else c.hLow, if 0 ≤ m then c.zLow else c.zHigh)
  if h = z then (if g = m then 0 else (g - m) * z) else if h = 0 then -m * z else g * h - m * z

theorem Corner.gain_eq (c : Corner) (g m : Int) :
    c.gain g m = g * (if 0 ≤ g then c.hHigh else c.hLow) - m * (if 0 ≤ m then c.zLow else c.zHigh) := by
  simp only [gain]; generalize (if 0 ≤ g then c.hHigh else c.hLow) = h, (if 0 ≤ m then c.zLow else c.zHigh) = z; grind

/-- The most that `g·h - m·z` can be. With no corner there is no point, so anything is true. -/
def gain (g m : Int) : List Corner → Int
  | [] => -huge
  | [c] => c.gain g m
  | c :: rest => max (c.gain g m) (gain g m rest)

theorem scale_between {c : Int} {low high : Int} {x : R} (above : (low : R) ≤ x) (below : x ≤ (high : R)) :
    c * x ≤ (c : R) * ((if 0 ≤ c then high else low : Int) : R) ∧
      (c : R) * ((if 0 ≤ c then low else high : Int) : R) ≤ c * x := by
  split
  · have sign := Ring.intCast_zero (α := R) ▸ int_le (R := R) ‹0 ≤ c›
    exact ⟨scale_le sign below, scale_le sign above⟩
  · have sign := Ring.intCast_zero (α := R) ▸ int_le (R := R) (show c ≤ 0 by omega)
    exact ⟨OrderedRing.mul_le_mul_of_nonpos_left above sign, OrderedRing.mul_le_mul_of_nonpos_left below sign⟩

/-- The step of the rule at one variable. -/
theorem le_gain {corners : List Corner} {g m : Int} (beaten : ∃ c ∈ corners, c.Beats (g : R) m z h) :
    g * h - m * z ≤ (gain g m corners : R) := by
  obtain ⟨c, member, z', h', zLow, zHigh, hLow, hHigh, best⟩ := beaten
  have most : c.gain g m ≤ gain g m corners := by
    induction corners with
    | nil => cases member
    | cons first rest ih =>
      cases rest <;> rcases List.mem_cons.1 member with rfl | later
      · exact Int.le_refl _
      · cases later
      · exact Int.le_max_left _ _
      · exact Int.le_trans (ih later) (Int.le_max_right _ _)
  refine Std.le_trans ?_ (int_le most)
  have := (scale_between (c := g) hLow hHigh).1; have := (scale_between (c := m) zLow zHigh).2
  simp only [Corner.gain_eq]; push_casts
  generalize (if 0 ≤ g then c.hHigh else c.hLow) = a, (if 0 ≤ m then c.zLow else c.zHigh) = b at *
  clear most member; grind only

def Hull.of (corners : List Corner) : Hull :=
  ⟨corners, corners.foldr (max ·.hHigh ·) (-huge), -corners.foldr (min ·.hLow ·) huge⟩

theorem Hull.of_has {corners : List Corner} (beaten : ∀ g m : R, ∃ c ∈ corners, c.Beats g m z h) : (Hull.of corners).Has z h := by
  obtain ⟨a, top, _, _, -, -, -, high, best⟩ := beaten 1 0
  obtain ⟨b, bottom, _, _, -, -, low, -, worst⟩ := beaten (-1) 0
  have most := int_le (R := R) (show a.hHigh ≤ corners.foldr (max ·.hHigh ·) (-huge) by
    clear beaten bottom; induction top <;> simp only [List.foldr_cons] <;> omega)
  have least := int_le (R := R) (show corners.foldr (min ·.hLow ·) huge ≤ b.hLow by
    clear beaten top most; induction bottom <;> simp only [List.foldr_cons] <;> omega)
  refine ⟨beaten, ?_⟩
  simp only [of, Ring.intCast_neg]; clear beaten top bottom; grind only

/-- There is none if the interval may leave the domain. -/
def Outline.hull (fine : Fineness) (lower upper : Int) : Outline → Option Hull
  | .shape s => some (.of (s.corners lower upper))
  | .formula a => if upper < lower then some (.of []) else joined (a.spans fine lower upper)
  | .stairs s => some (.of (s.corners (.ofInt lower) (.ofInt upper)))

theorem Outline.hull_sound {o : Outline} {hull} (related : o.Relates z h) (above : (lower : R) ≤ z) (below : z ≤ (upper : R))
    (found : o.hull fine lower upper = some hull) : hull.Has z h := by
  cases o with
  | shape => exact Option.some.inj found ▸ Hull.of_has (Shape.corners_sound related above below)
  | formula =>
    obtain ⟨x, y, rfl, rfl, gives⟩ := related
    rw [Outline.hull, if_neg (Int.not_lt.2 (OrderedRing.le_of_intCast_le_intCast (R := R) _ _ (Std.le_trans above below)))] at found
    exact joined_sound gives (Atlas.spans_cover _ _ above below) found
  | stairs =>
    obtain ⟨_, has⟩ := related
    exact Option.some.inj found ▸ Hull.of_has fun _ _ =>
      Stairs.corners_sound has (ofRat_ofInt (R := R) lower ▸ above) (ofRat_ofInt (R := R) upper ▸ below)

/-- An `Error` in integers. Its shares count in steps of `2^-64`. -/
structure Shares where
  (absolute byValue byArgument : Nat)

def wholeShare : Nat := 18446744073709551616

def Error.shares (e : Error) : Shares :=
  ⟨e.absolute.ceil.toNat, (Rat.ofInt wholeShare * e.byValue).ceil.toNat, (Rat.ofInt wholeShare * e.byArgument).ceil.toNat⟩

def Shares.amount (s : Shares) (z h : Nat) : Int := s.absolute + divideUp (s.byValue * h + s.byArgument * z : Nat) wholeShare

/-- Each corner moves by the error there, which is enough since the error is convex. -/
def Hull.widened (hull : Hull) (e : Error) (lower upper : Int) : Option Hull :=
  let s := e.shares
  let far := max lower.natAbs upper.natAbs
  let down := hull.down + s.amount far hull.down.natAbs
  if wholeShare < s.byValue then none else some
    { corners := hull.corners.map fun c =>
        let error := s.amount (max c.zLow.natAbs c.zHigh.natAbs) (max c.hLow.natAbs c.hHigh.natAbs)
        { c with hLow := c.hLow - error, hHigh := c.hHigh + error }
      up := hull.up + s.amount far hull.up.natAbs
      down := if hull.down ≤ 0 ∧ e.keepsSignFrom.any (· ≤ .ofInt lower) then min down 0 else down }

theorem magnitude_le_ends (above : (lower : R) ≤ z) (below : z ≤ (upper : R)) :
    magnitude z ≤ ((max lower.natAbs upper.natAbs : Nat) : R) := by
  have one := int_le (R := R) (show upper ≤ (max lower.natAbs upper.natAbs : Nat) by omega)
  have other := int_le (R := R) (show -lower ≤ (max lower.natAbs upper.natAbs : Nat) by omega)
  generalize max lower.natAbs upper.natAbs = far at *
  push_casts at one other; rw [magnitude_le]; grind only

theorem exists_sign (a : R) : ∃ sign : R, sign * a = magnitude a ∧ ∀ b, sign * b ≤ magnitude b := by
  by_cases nonneg : 0 ≤ a
  · exact ⟨1, by rw [magnitude, if_pos nonneg, Semiring.one_mul], fun b => (Semiring.one_mul b).symm ▸ (le_magnitude b).1⟩
  · exact ⟨-1, by rw [magnitude, if_neg nonneg]; grind only, fun b => by have := le_magnitude b; grind only⟩

theorem Hull.Has.widened {hull : Hull} {exact : R} {e : Error} {wider} (has : hull.Has z exact) (near : h = exact ∨ e.Allows z exact h)
    (above : (lower : R) ≤ z) (below : z ≤ (upper : R)) (found : hull.widened e lower upper = some wider) : wider.Has z h := by
  obtain ⟨modest, found⟩ := Option.ite_none_left_eq_some.1 found
  obtain rfl := Option.some.inj found
  have whole : 0 < wholeShare := by decide
  have share (q : Rat) : ∃ b : R, wholeShare * b = ((Rat.ofInt wholeShare * q).ceil.toNat : R) ∧ 0 ≤ b ∧ ofRat q ≤ b := by
    have same (n : R) : wholeShare * (n / wholeShare) = n := by
      rw [CommSemiring.mul_comm, Field.div_mul_cancel (Preorder.ne_of_gt (nat_pos whole))]
    refine ⟨_, same _, ?_, ?_⟩ <;> rw [← scale_le_iff (nat_pos whole), same]
    · rw [Semiring.mul_zero]; exact nat_nonneg _
    · rw [← ofRat_ofNatural, ← ofRat_mul]; exact Std.le_trans (le_ceil _) (le_toNat _)
  obtain ⟨b, byValue, b0, _⟩ := share e.byValue; obtain ⟨c, byArgument, c0, _⟩ := share e.byArgument
  change _ = (e.shares.byValue : R) at byValue; change _ = (e.shares.byArgument : R) at byArgument
  have close : magnitude (h - exact) ≤ e.shares.absolute + b * magnitude exact + c * magnitude z := by
    rcases near with rfl | ⟨near, -⟩
    · have := OrderedRing.mul_nonneg b0 (magnitude_nonneg h); have := OrderedRing.mul_nonneg c0 (magnitude_nonneg z)
      have := nat_nonneg (R := R) e.shares.absolute
      rw [AddCommGroup.sub_self, magnitude_zero]; clear share found byValue byArgument; grind only
    exact Std.le_trans near (OrderedAdd.add_le_add (OrderedAdd.add_le_add (Std.le_trans (le_ceil _) (le_toNat _))
      (OrderedRing.mul_le_mul_of_nonneg_right ‹_› (magnitude_nonneg _))) (OrderedRing.mul_le_mul_of_nonneg_right ‹_› (magnitude_nonneg _)))
  have keeps (sign : hull.down ≤ 0 ∧ e.keepsSignFrom.any (· ≤ .ofInt lower)) : 0 ≤ h := by
    have : 0 ≤ exact := by have := int_le (R := R) sign.1; have := has.2.2; push_casts at *; clear share found near sign byValue byArgument; grind only
    obtain ⟨start, member, early⟩ := (Option.any_eq_true _ _).1 sign.2
    exact near.elim (· ▸ this) (·.2 start member (Std.le_trans (ofRat_le.2 (decide_eq_true_iff.1 early)) (ofRat_ofInt (R := R) _ ▸ above)) this)
  clear share found near
  generalize e.shares = s at *
  have amount {x y : R} {p q : Nat} (first : magnitude x ≤ p) (second : magnitude y ≤ q) :
      s.absolute + b * magnitude y + c * magnitude x ≤ (s.amount p q : R) := by
    rw [Shares.amount, Ring.intCast_add, Ring.intCast_natCast, Semiring.add_assoc]
    refine OrderedAdd.add_le_add (Std.le_refl _) (le_divideUp whole ?_)
    rw [Semiring.left_distrib, ← Semiring.mul_assoc, ← Semiring.mul_assoc, byValue, byArgument]; push_casts
    exact OrderedAdd.add_le_add (scale_le (nat_nonneg _) second) (scale_le (nat_nonneg _) first)
  have b1 : b ≤ 1 := by rw [← scale_le_iff (nat_pos whole), byValue, Semiring.mul_one]; exact nat_le (by omega)
  clear byValue byArgument modest whole
  have range {value exact : R} {edge : Int} (most : exact ≤ edge)
      (close : value - exact ≤ s.absolute + b * magnitude exact + c * magnitude z) :
      value ≤ ((edge + s.amount (max lower.natAbs upper.natAbs) edge.natAbs : Int) : R) := by
    have := amount (magnitude_le_ends above below) (Std.le_of_eq (magnitude_int edge))
    have := scale_le b0 (show magnitude exact ≤ magnitude (edge : R) + (edge - exact) by clear amount keeps close this; unfold magnitude; grind only)
    have := scale_le (OrderedAdd.sub_nonneg_iff.2 most) b1
    generalize s.amount _ _ = error at *; push_casts; clear amount keeps; grind only
  have sides := magnitude_le.1 close
  have down := range (value := -h) has.2.2 (by rw [magnitude_neg]; clear amount keeps range; grind only)
  refine ⟨fun g m => ?_, range has.2.1 sides.1, ?_⟩
  rotate_left
  · dsimp only; split
    · exact le_min_int down (by have := keeps ‹_›; push_casts; clear amount keeps range down ‹_ ∧ _ = true›; grind only)
    · exact down
  obtain ⟨p, onValue, mostValue⟩ := exists_sign exact; obtain ⟨q, onArgument, mostArgument⟩ := exists_sign z
  obtain ⟨r, onG, mostG⟩ := exists_sign g
  obtain ⟨k, member, z', h', zLow, zHigh, hLow, hHigh, best⟩ := has.1 (g + magnitude g * b * p) (m - magnitude g * c * q)
  have enough := amount (magnitude_le_ends zLow zHigh) (magnitude_le_ends hLow hHigh)
  have one := scale_le (OrderedRing.mul_nonneg (magnitude_nonneg g) b0) (mostValue h')
  have two := scale_le (OrderedRing.mul_nonneg (magnitude_nonneg g) c0) (mostArgument z')
  have three := (magnitude_le.1 (magnitude_mul_le (Std.le_refl (magnitude g)) close)).1
  have four := scale_le (magnitude_nonneg g) enough
  have positive := Std.le_trans (OrderedAdd.add_le_add (OrderedAdd.add_le_add (nat_nonneg s.absolute)
    (OrderedRing.mul_nonneg b0 (magnitude_nonneg h'))) (OrderedRing.mul_nonneg c0 (magnitude_nonneg z'))) enough
  refine ⟨_, List.mem_map_of_mem member, z', h' + r * (s.amount (max k.zLow.natAbs k.zHigh.natAbs) (max k.hLow.natAbs k.hHigh.natAbs) : R), zLow, zHigh, ?_⟩
  dsimp only; generalize s.amount (max k.zLow.natAbs k.zHigh.natAbs) _ = error at *
  simp only [Semiring.add_zero] at positive
  have five := mostG error; have six := mostG (-error)
  rw [magnitude_neg] at six; rw [magnitude, if_pos positive] at five six
  rw [← onValue, ← onArgument] at three
  rw [show g * (h' + r * error) = g * h' + r * g * error by clear amount keeps range down mostG mostValue mostArgument onG onValue onArgument; grind only, onG]
  push_casts; clear amount keeps range down mostG mostValue mostArgument onG onValue onArgument member sides close; grind only

/-- An outline, from which the value may be off by the error. That is known only within `reach`. -/
structure Form where
  outline : Outline
  (error : Option Error := none) (reach : Option Rat := none)
  /-- The value must be shown to stay within this. -/
  ceiling : Option Rat := none

def Form.Relates (f : Form) (z h : R) : Prop :=
  ∃ exact, f.outline.Relates z exact ∧ (h = exact ∨ ∃ e ∈ f.error, e.Allows z exact h)

def Form.hull (f : Form) (fine : Fineness) (lower upper : Int) : Option Hull :=
  match f.error with
  | none => f.outline.hull fine lower upper
  | some e => (f.outline.hull fine lower upper).bind (·.widened e lower upper)

theorem Form.hull_sound {f : Form} {hull} (related : f.Relates z h) (above : (lower : R) ≤ z) (below : z ≤ (upper : R))
    (found : f.hull fine lower upper = some hull) : hull.Has z h := by
  obtain ⟨exact, related, near⟩ := related
  unfold Form.hull at found; split at found <;> rename_i error <;> rw [error] at near
  · obtain rfl := near.resolve_right (by simp)
    exact Outline.hull_sound related above below found
  · obtain ⟨_, plain, found⟩ := Option.bind_eq_some_iff.1 found
    exact (Outline.hull_sound related above below plain).widened (by simpa using near) above below found

/-- With the codes of one side of a split. -/
def Form.half (f : Form) (value : Rat) (rises keepsBelow : Bool) : Form :=
  match f.outline with
  | .stairs s => { f with outline := .stairs (s.half value rises keepsBelow) }
  | _ => f

theorem Form.Relates.half {f : Form} (related : f.Relates z h) {value rises keepsBelow}
    (side : Under rises z (ofRat value) ↔ keepsBelow = true) : (f.half value rises keepsBelow).Relates z h := by
  unfold Form.half; split
  · obtain ⟨exact, related, near⟩ := related
    rw [‹f.outline = _›] at related
    exact ⟨exact, related.imp fun _ has => has.half side, near⟩
  · exact related

end Netproof
