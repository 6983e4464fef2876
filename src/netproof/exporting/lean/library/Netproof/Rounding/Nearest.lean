import Netproof.Statement.Float32
/-! Core's rounding to binary32 is within half a unit in the last place. -/
namespace Netproof
open Float.Model Float.Model.UnpackedFloat

abbrev b32 := Float.Model.Format.binary32

def pow2 (e : Int) : Rat := 2 ^ e
theorem pow2_pos (e) : 0 < pow2 e := Rat.zpow_pos (by decide)
theorem pow2_add (a b) : pow2 (a + b) = pow2 a * pow2 b := Rat.zpow_add (by decide) a b
theorem pow2_nat (n : Nat) : pow2 n = ((2 ^ n : Nat) : Rat) := by simp [pow2, Rat.zpow_natCast]
theorem pow2_succ (e) : pow2 (e + 1) = 2 * pow2 e := by rw [pow2_add, Rat.mul_comm]; simp [pow2]

theorem pow2_scale {a b : Nat} (h : a ≤ b) (e) : (a : Rat) * pow2 e ≤ b * pow2 e :=
  Rat.mul_le_mul_of_nonneg_right (Rat.natCast_le_natCast.2 h) (Rat.le_of_lt (pow2_pos e))

theorem abs_le {a b : Rat} : a.abs ≤ b ↔ a ≤ b ∧ -a ≤ b := by simp only [Rat.abs]; grind
theorem le_abs (a : Rat) : a ≤ a.abs ∧ -a ≤ a.abs := abs_le.1 Rat.le_refl

def signum : Sign → Rat
  | .positive => 1
  | .negative => -1

theorem value_finite (s m e h) : unpackedValue (.finite s m e h) = signum s * (m * pow2 e) := by
  cases s <;> simp only [unpackedValue, signum, pow2] <;> grind

theorem value_zero (s) : unpackedValue (.zero s) = 0 := rfl

/-- Finite and in normal form, with no upper limit on the exponent. -/
def Canonical : UnpackedFloat → Prop
  | .finite _ m e _ => m < 2 ^ 24 ∧ -149 ≤ e ∧ (e = -149 ∨ 2 ^ 23 ≤ m)
  | .zero _ => True
  | _ => False

/-- `y` is within `2^-24·|x| + 2^-150` of `x`. -/
def Near (x y : Rat) : Prop := 16777216 * (y - x).abs ≤ x.abs + pow2 (-126)

theorem pow2_multiple {e t : Int} (h : t ≤ e) : ∃ k : Int, pow2 e = k * pow2 t := by
  obtain ⟨n, rfl⟩ : ∃ n : Nat, e = n + t := ⟨(e - t).toNat, by omega⟩
  exact ⟨(2 ^ n : Nat), by rw [pow2_add, pow2_nat, Rat.intCast_natCast]⟩

/-- A binary32 number, with no upper limit on the exponent. -/
def OnGrid (x : Rat) : Prop := ∃ m e : Int, x = m * pow2 e ∧ m.natAbs ≤ 2 ^ 24 ∧ -149 ≤ e

theorem OnGrid.neg {x} : OnGrid x → OnGrid (-x) := by
  rintro ⟨m, e, rfl, _⟩; exact ⟨-m, e, by rw [Rat.intCast_neg, Rat.neg_mul], by omega⟩

/-- `y` is on the same side as `x` of every binary32 number. -/
def Faithful (x y : Rat) : Prop := ∀ f, OnGrid f → (f ≤ x → f ≤ y) ∧ (x ≤ f → y ≤ f)

theorem Faithful.neg {x y} (h : Faithful x y) : Faithful (-x) (-y) := fun f onGrid => by
  have := h _ onGrid.neg; grind only

/-- Where the floats are `2^t` apart, none lies between `x` and its nearest multiple of that. -/
theorem faithful_of_close {x : Rat} {low k : Nat} {t : Int} (close : (k * pow2 t - x).abs ≤ pow2 t / 2)
    (above : low * pow2 t ≤ x) (higher : low ≤ k) (normal : t = -149 ∨ 2 ^ 23 ≤ low) : Faithful x (k * pow2 t) := by
  rintro f ⟨m, e, same, small, least⟩
  have positive := pow2_pos t
  have := pow2_scale higher t
  have scale {i j : Int} (h : i ≤ j) (e) : (i : Rat) * pow2 e ≤ j * pow2 e :=
    Rat.mul_le_mul_of_nonneg_right (Rat.intCast_le_intCast.2 h) (Rat.le_of_lt (pow2_pos e))
  rw [abs_le] at close
  by_cases coarse : t ≤ e
  · obtain ⟨i, multiple⟩ := pow2_multiple coarse
    rw [multiple, ← Rat.mul_assoc, ← Rat.intCast_mul] at same
    generalize m * i = j at same
    have one := @scale j k; have two := @scale k j; have three := @scale (j + 1) k; have four := @scale (k + 1) j
    simp only [Rat.intCast_add, Rat.intCast_natCast, Rat.intCast_one] at one two three four
    clear scale multiple small normal
    rcases Int.lt_trichotomy j k with order | order | order
    · have := three order t; clear one two three four order; grind only
    · subst order; rw [Rat.intCast_natCast] at same; clear one two three four; grind only
    · have := four order t; clear one two three four order; grind only
  obtain ⟨n, rfl⟩ : ∃ n : Nat, t = n + (e + 1) := ⟨(t - e - 1).toNat, by omega⟩
  have finer := pow2_scale (Nat.two_pow_pos n) (e + 1)
  rw [← pow2_nat, ← pow2_add, pow2_succ] at finer
  have top := scale (show m ≤ 16777216 by omega) e
  have bottom := pow2_scale (show 8388608 ≤ low by omega) (n + (e + 1))
  have next (more : low + 1 ≤ k) := pow2_scale more (n + (e + 1))
  generalize pow2 (n + (e + 1)) = unit at *
  clear scale small normal coarse least
  rcases Nat.eq_or_lt_of_le higher with rfl | more
  · clear next; simp at top bottom finer; grind only
  · have := next more; clear next more higher; simp at top bottom finer this; grind only

/-- `u` is a rounding of `x`. -/
def Rounds (x : Rat) (u : UnpackedFloat) : Prop := Canonical u ∧ Near x (unpackedValue u) ∧ Faithful x (unpackedValue u)

/-- The mantissa with its two extra bits describes `x` units of `unit`. -/
def Describes (em : ExtendedMantissa) (unit x : Rat) : Prop :=
  let low := em.mantissa * unit + if em.roundBit then unit / 2 else 0
  low ≤ x ∧ x ≤ low + if em.stickyBit then unit / 2 else 0

theorem describes_shift {em e x} (h : Describes em (pow2 e) x) (n : Nat) :
    Describes (em >>> n) (pow2 (e + n)) x ∧ (em >>> n).mantissa = em.mantissa / 2 ^ n := by
  induction n with
  | zero => exact ⟨(Int.add_zero e).symm ▸ h, (Nat.div_one _).symm⟩
  | succ n ih =>
    show Describes (em >>> n).shiftRightOne _ x ∧ (em >>> n).mantissa / 2 = _
    refine ⟨?_, by rw [ih.2, Nat.div_div_eq_div_mul, Nat.pow_succ]⟩
    rw [Int.natCast_succ, ← Int.add_assoc, pow2_succ]
    have positive := pow2_pos (e + n)
    have h := ih.1
    clear ih
    generalize em >>> n = shifted, pow2 (e + n) = unit at *
    obtain ⟨m, round, sticky⟩ := shifted
    have halves := congrArg (Nat.cast : Nat → Rat) (Nat.div_add_mod m 2)
    simp only [Describes, ExtendedMantissa.shiftRightOne] at h ⊢
    rw [← halves] at h
    rcases Nat.mod_two_eq_zero_or_one m with parity | parity <;> simp only [parity] at h ⊢ <;>
      generalize m / 2 = k at * <;> clear halves parity <;>
      cases round <;> cases sticky <;> simp at h ⊢ <;> grind

theorem describes_rounded {em unit x} (h : Describes em unit x) (positive : 0 < unit) :
    (em.roundedMantissa * unit - x).abs ≤ unit / 2 ∧ em.mantissa * unit ≤ x ∧
      em.mantissa ≤ em.roundedMantissa ∧ em.roundedMantissa ≤ em.mantissa + 1 := by
  obtain ⟨m, round, sticky⟩ := em
  rw [abs_le]
  rcases Nat.mod_two_eq_zero_or_one m with parity | parity <;> cases round <;> cases sticky <;>
    simp [Describes, ExtendedMantissa.roundedMantissa, ExtendedMantissa.accuracy,
      Accuracy.roundToNearestEven, parity] at h ⊢ <;> grind

/-- How many bits rounding drops. -/
def excess (m : Nat) (e : Int) : Nat := (max ((m.log2 : Int) - 23) (-149 - e)).toNat

theorem shift_to_target (m e accuracy) : shiftToTargetExponent b32 m e accuracy =
    (ExtendedMantissa.ofMantissaAndAccuracy m accuracy >>> excess m e, e + excess m e) := by
  have : (b32.targetExponent (totalExponent m e) - e).toNat = excess m e := by
    simp [Format.targetExponent, totalExponent, Format.mantissaBits, Format.minExponent, excess]
    omega
  simp only [shiftToTargetExponent, shiftToExponent, this]

/-- The second half of rounding, which repairs a mantissa that was rounded up to `2^24`. -/
def carry (s : Sign) (m : Nat) (e : Int) : UnpackedFloat :=
  if h : (ExtendedMantissa.ofMantissaAndAccuracy m .exact >>> excess m e).mantissa = 0 then .zero s
  else .finite s _ (e + excess m e) (Nat.pos_of_ne_zero h)

theorem carry_spec (s m e) (small : m ≤ 2 ^ 24) (least : -149 ≤ e) (full : e = -149 ∨ 2 ^ 23 ≤ m) :
    Canonical (carry s m e) ∧ unpackedValue (carry s m e) = signum s * (m * pow2 e) := by
  by_cases top : m = 2 ^ 24
  · subst top
    have one : excess (2 ^ 24) e = 1 := by rw [excess, Nat.log2_two_pow]; omega
    have half : (ExtendedMantissa.ofMantissaAndAccuracy (2 ^ 24) .exact >>> 1).mantissa = 2 ^ 23 :=
      by decide
    simp only [carry, one, half]
    simp [Canonical, value_finite, pow2_succ]; grind
  · have : m.log2 < 24 := by
      by_cases zero : m = 0
      · simp [zero]
      · exact (Nat.log2_lt zero).2 (by omega)
    have none : excess m e = 0 := by rw [excess]; omega
    have same : (ExtendedMantissa.ofMantissaAndAccuracy m .exact >>> 0).mantissa = m := rfl
    simp only [carry, none, same]
    split
    · simp [Canonical, value_zero, *]
    · simp [Canonical, value_finite]; omega

theorem roundWithAccuracy_spec (s m e accuracy) {x : Rat}
    (described : Describes (.ofMantissaAndAccuracy m accuracy) (pow2 e) x)
    (enough : e ≤ -149 ∨ 2 ^ 23 ≤ m) :
    Rounds (signum s * x) (roundWithAccuracy b32 s m e accuracy) := by
  have unfolded : roundWithAccuracy b32 s m e accuracy = carry s
      (ExtendedMantissa.ofMantissaAndAccuracy m accuracy >>> excess m e).roundedMantissa
      (e + excess m e) := by simp only [roundWithAccuracy, shift_to_target, carry]
  have start : (ExtendedMantissa.ofMantissaAndAccuracy m accuracy).mantissa = m := by
    rcases accuracy with _ | (_ | _ | _) <;> rfl
  obtain ⟨shifted, quotient⟩ := describes_shift described (excess m e)
  obtain ⟨close, above, down, up⟩ := describes_rounded shifted (pow2_pos _)
  rw [start] at quotient
  have bits : m < 2 ^ (24 + excess m e) ∧ -149 ≤ e + excess m e ∧
      (e + excess m e = -149 ∨ 2 ^ (23 + excess m e) ≤ m) := by
    by_cases zero : m = 0
    · subst zero; exact ⟨Nat.two_pow_pos _, by simp [excess]; omega⟩
    · have := @Nat.le_log2 m 23 zero
      rw [← Nat.log2_lt zero, ← Nat.le_log2 zero, excess]; omega
  rw [Nat.pow_add, Nat.pow_add, ← Nat.div_lt_iff_lt_mul (Nat.two_pow_pos _),
    ← Nat.le_div_iff_mul_le (Nat.two_pow_pos _), ← quotient] at bits
  rw [unfolded]
  clear unfolded quotient shifted start described enough
  generalize ExtendedMantissa.ofMantissaAndAccuracy m accuracy >>> excess m e = em,
    e + excess m e = t at *
  obtain ⟨canonical, value⟩ := carry_spec s em.roundedMantissa t (by omega) bits.2.1 (by omega)
  refine ⟨canonical, ?_, ?_⟩
  rotate_left
  · have faithful := faithful_of_close close above down bits.2.2
    rw [value]; cases s <;> simp only [signum, Rat.neg_mul, Rat.one_mul]
    · exact faithful.neg
    · exact faithful
  have step : 8388608 * pow2 t ≤ x + pow2 (-126) := by
    have := pow2_pos (-126)
    have := pow2_scale (Nat.zero_le em.mantissa) t
    rcases bits.2.2 with rfl | normal
    · have : 8388608 * pow2 (-149) = pow2 (-126) := by decide +kernel
      grind
    · have := pow2_scale normal t
      grind
  rw [value]
  clear value canonical bits down up
  cases s <;> simp only [Near, signum, Rat.abs] at * <;> grind

theorem describes_exact (m : Nat) (e) :
    Describes (.ofMantissaAndAccuracy m .exact) (pow2 e) (m * pow2 e) := by
  simp [Describes, ExtendedMantissa.ofMantissaAndAccuracy, Rat.add_zero]

end Netproof
