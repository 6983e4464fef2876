import Netproof.Rounding.Nearest
/-! Each operation of core's model rounds its exact result. -/
namespace Netproof
open Float.Model Float.Model.UnpackedFloat

theorem near_of_eq {x y} (h : x = y) : Near x y ∧ Faithful x y :=
  ⟨by have := pow2_pos (-126); simp only [Near, Rat.abs]; grind, fun _ _ => h ▸ ⟨id, id⟩⟩

theorem signum_mul (a b) : signum (a * b) = signum a * signum b := by
  cases a <;> cases b <;> decide +kernel

theorem signum_neg (a) : signum (-a) = -signum a := by cases a <;> decide +kernel

theorem signum_apply (s : Sign) (m : Nat) : ((s.apply m : Int) : Rat) = signum s * m := by
  cases s <;> simp [Sign.apply, signum, Rat.neg_mul, Rat.intCast_natCast]

theorem shift_value (m k : Nat) (e : Int) : ((m <<< k : Nat) : Rat) * pow2 (e - k) = m * pow2 e := by
  rw [Nat.shiftLeft_eq, Rat.natCast_mul, ← pow2_nat, Rat.mul_assoc, ← pow2_add]; congr 2; omega

theorem pow_le_shift {m : Nat} (positive : 0 < m) {n k : Nat} (h : n ≤ m.log2 + k) :
    2 ^ n ≤ m <<< k :=
  calc 2 ^ n ≤ 2 ^ (m.log2 + k) := Nat.pow_le_pow_right (by decide) h
    _ ≤ _ := by
      rw [Nat.shiftLeft_eq, Nat.pow_add]
      exact Nat.mul_le_mul_right _ (Nat.log2_self_le (by omega))

theorem round_spec (s) (m : Nat) (e) (positive : 0 < m) :
    Rounds (signum s * (m * pow2 e)) (round b32 s m e) := by
  simp only [round, decreaseExponent]
  have enough : let k := (e - b32.targetExponent (totalExponent m e)).toNat
      e - k ≤ -149 ∨ 23 ≤ m.log2 + k := by
    simp [Format.targetExponent, totalExponent, Format.mantissaBits, Format.minExponent]; omega
  generalize (e - b32.targetExponent (totalExponent m e)).toNat = k at *
  rw [← shift_value m k e]
  exact roundWithAccuracy_spec _ _ _ _ (describes_exact _ _)
    (enough.imp_right (pow_le_shift positive))

theorem normalize_spec (m e : Int) (zero) : Rounds (m * pow2 e) (normalize b32 m e zero) := by
  unfold normalize
  split <;> rename_i h
  · have h := Int.compare_eq_lt.1 h
    obtain ⟨n, rfl⟩ : ∃ n : Nat, m = -n := ⟨(-m).toNat, by omega⟩
    simpa [signum, Rat.neg_mul, Rat.intCast_natCast] using round_spec .negative n e (by omega)
  · exact ⟨trivial, near_of_eq (by simp [Int.compare_eq_eq.1 h, value_zero])⟩
  · have h := Int.compare_eq_gt.1 h
    obtain ⟨n, rfl⟩ : ∃ n : Nat, m = n := ⟨m.toNat, by omega⟩
    simpa [signum, Rat.intCast_natCast] using round_spec .positive n e (by omega)

theorem decrease_value (m : Nat) {e t : Int} (h : t ≤ e) :
    (m : Rat) * pow2 e = ((decreaseExponent m e t).1 : Rat) * pow2 t := by
  rw [← shift_value m (e - t).toNat e]; congr 2; omega

variable {a b : UnpackedFloat}

theorem mul_rounds (ha : Canonical a) (hb : Canonical b) :
    Rounds (unpackedValue a * unpackedValue b) (a.mul b32 b) := by
  cases a <;> cases b <;> try (first | exact ha.elim | exact hb.elim)
  iterate 3 exact ⟨trivial, near_of_eq (by simp [UnpackedFloat.mul, value_zero])⟩
  rename_i s₁ m₁ e₁ p₁ s₂ m₂ e₂ p₂
  have := Nat.le_mul_of_pos_right m₁ p₂
  have := Nat.le_mul_of_pos_left m₂ p₁
  have rounds := roundWithAccuracy_spec (s₁ * s₂) (m₁ * m₂) (e₁ + e₂) _ (describes_exact _ _)
    (by simp only [Canonical] at ha hb; omega)
  refine cast (congrArg (Rounds · _) ?_) rounds
  simp only [value_finite, signum_mul, pow2_add, Rat.natCast_mul]; grind

theorem add_rounds (ha : Canonical a) (hb : Canonical b) :
    Rounds (unpackedValue a + unpackedValue b) (a.add b32 b) := by
  cases a <;> cases b <;> try (first | exact ha.elim | exact hb.elim)
  · simp only [UnpackedFloat.add]
    split <;> exact ⟨trivial, near_of_eq (Rat.add_zero _)⟩
  · exact ⟨hb, near_of_eq (Rat.zero_add _)⟩
  · exact ⟨ha, near_of_eq (Rat.add_zero _)⟩
  rename_i s₁ m₁ e₁ p₁ s₂ m₂ e₂ p₂
  refine cast (congrArg (Rounds · _) ?_) (normalize_spec _ _ _)
  simp only [value_finite, Rat.intCast_add, signum_apply, Rat.add_mul, Rat.mul_assoc,
    decrease_value m₁ (Int.min_le_left e₁ e₂), decrease_value m₂ (Int.min_le_right e₁ e₂), decreaseExponent]

theorem sub_rounds (ha : Canonical a) (hb : Canonical b) :
    Rounds (unpackedValue a - unpackedValue b) (a.sub b32 b) := by
  cases a <;> cases b <;> try (first | exact ha.elim | exact hb.elim)
  · simp only [UnpackedFloat.sub]
    split <;> exact ⟨trivial, near_of_eq Rat.sub_self⟩
  · exact ⟨hb, near_of_eq (by
      simp only [UnpackedFloat.sub, value_finite, value_zero, signum_neg]; grind)⟩
  · exact ⟨ha, near_of_eq (by simp only [UnpackedFloat.sub, value_zero]; grind)⟩
  rename_i s₁ m₁ e₁ p₁ s₂ m₂ e₂ p₂
  refine cast (congrArg (Rounds · _) ?_) (normalize_spec _ _ _)
  simp only [value_finite, Rat.intCast_sub, signum_apply,
    decrease_value m₁ (Int.min_le_left e₁ e₂), decrease_value m₂ (Int.min_le_right e₁ e₂), decreaseExponent]
  grind

theorem describes_quotient (m : Nat) {d : Nat} (positive : 0 < d) (e) :
    Describes (.ofMantissaAndAccuracy (m / d) (accuracyOfFraction (m % d) d)) (pow2 e)
      (m / d * pow2 e) := by
  have d_pos : (0 : Rat) < d := Rat.natCast_pos.2 positive
  have parts := congrArg (Nat.cast : Nat → Rat) (Nat.div_add_mod m d)
  have remainder := Nat.mod_lt m positive
  generalize m / d = q, m % d = r at *
  have step : 0 < pow2 e / d := Rat.mul_pos (pow2_pos e) (Rat.inv_pos.2 d_pos)
  have whole : (m : Rat) / d * pow2 e = q * pow2 e + r * (pow2 e / d) := by grind
  have unit : pow2 e = d * (pow2 e / d) := by grind
  rw [whole]
  generalize pow2 e / d = t at *
  have scale {i j : Nat} (h : i ≤ j) : (i : Rat) * t ≤ j * t :=
    Rat.mul_le_mul_of_nonneg_right (Rat.natCast_le_natCast.2 h) (Rat.le_of_lt step)
  have := scale (Nat.zero_le r); have := scale (Nat.le_of_lt remainder)
  have below := @scale (2 * r) d; have above := @scale d (2 * r)
  clear whole parts scale
  unfold accuracyOfFraction
  split
  · simp [Describes, ExtendedMantissa.ofMantissaAndAccuracy, Rat.add_zero, *]
  · cases order : compare (2 * r) d <;>
      simp [Describes, ExtendedMantissa.ofMantissaAndAccuracy, Nat.compare_eq_lt,
        Nat.compare_eq_gt] at order below above ⊢ <;> grind

theorem div_rounds (ha : Canonical a) (hb : Canonical b) (nonzero : unpackedValue b ≠ 0) :
    Rounds (unpackedValue a / unpackedValue b) (a.div b32 b) := by
  cases a <;> cases b <;> try (first | exact ha.elim | exact hb.elim | exact (nonzero rfl).elim)
  · exact ⟨trivial, near_of_eq (Rat.zero_mul _)⟩
  rename_i s₁ m₁ e₁ p₁ s₂ m₂ e₂ p₂
  simp only [UnpackedFloat.div, divCore]
  have target : let t := min (e₁ - e₂) (b32.targetExponent (totalExponent m₁ e₁ - totalExponent m₂ e₂))
      t ≤ e₁ - e₂ ∧ (t ≤ -149 ∨ 23 + (m₂.log2 + 1) ≤ m₁.log2 + (e₁ - e₂ - t).toNat) := by
    simp [Format.targetExponent, totalExponent, Format.mantissaBits, Format.minExponent]; omega
  generalize min (e₁ - e₂) _ = t at *
  refine cast (congrArg (Rounds · _) ?_)
    (roundWithAccuracy_spec (s₁ / s₂) _ t _ (describes_quotient _ p₂ t) (target.2.imp_right ?_))
  · have shifted := decrease_value m₁ target.1
    have sum := pow2_add (e₁ - e₂) e₂
    rw [Int.sub_add_cancel] at sum
    have := Rat.ne_of_gt (pow2_pos e₂); have := Rat.ne_of_gt (Rat.natCast_pos.2 p₂)
    have sign : signum (s₁ / s₂) * signum s₂ = signum s₁ ∧ signum s₂ ≠ 0 := by
      cases s₁ <;> cases s₂ <;> decide +kernel
    simp only [value_finite, decreaseExponent] at shifted ⊢
    clear target ha hb nonzero
    grind
  · intro enough
    have := pow_le_shift p₁ enough
    rw [Nat.pow_add] at this
    exact (Nat.le_div_iff_mul_le p₂).2
      (Nat.le_trans (Nat.mul_le_mul_left _ (Nat.le_of_lt Nat.lt_log2_self)) this)

theorem size_pos {m : Nat} (positive : 0 < m) (e) : 0 < (m : Rat) * pow2 e :=
  Rat.mul_pos (Rat.natCast_pos.2 positive) (pow2_pos e)

/-- Sizes in normal form are ordered by exponent first. -/
theorem size_lt {m₁ m₂ : Nat} {e₁ e₂ : Int} (h : e₁ < e₂) (small : m₁ < 2 ^ 24) (full : 2 ^ 23 ≤ m₂) :
    (m₁ : Rat) * pow2 e₁ < m₂ * pow2 e₂ := by
  rw [decrease_value m₂ (Int.le_of_lt h)]
  refine Rat.mul_lt_mul_of_pos_right (Rat.natCast_lt_natCast.2 ?_) (pow2_pos _)
  have := (@Nat.le_log2 m₂ 23 (by omega)).2 full
  exact Nat.lt_of_lt_of_le small (pow_le_shift (by omega) (by omega))

theorem compare_spec (ha : Canonical a) (hb : Canonical b) :
    (a.compare b = some .lt ∧ unpackedValue a < unpackedValue b) ∨
    (a.compare b = some .eq ∧ unpackedValue a = unpackedValue b) ∨
    (a.compare b = some .gt ∧ unpackedValue b < unpackedValue a) := by
  cases a <;> cases b <;> try (first | exact ha.elim | exact hb.elim)
  · exact .inr (.inl ⟨rfl, rfl⟩)
  · rename_i s m e p; have := size_pos p e
    cases s <;> simp [UnpackedFloat.compare, value_finite, value_zero, signum] <;> grind
  · rename_i s m e p _; have := size_pos p e
    cases s <;> simp [UnpackedFloat.compare, value_finite, value_zero, signum] <;> grind
  rename_i s₁ m₁ e₁ p₁ s₂ m₂ e₂ p₂
  have sizes : let order := (compare e₁ e₂).then (compare m₁ m₂)
      (order = .lt ∧ m₁ * pow2 e₁ < m₂ * pow2 e₂) ∨ (order = .eq ∧ m₁ * pow2 e₁ = m₂ * pow2 e₂) ∨
      (order = .gt ∧ m₂ * pow2 e₂ < m₁ * pow2 e₁) := by
    simp only [Canonical] at ha hb
    rcases Int.lt_trichotomy e₁ e₂ with h | rfl | h
    · exact .inl ⟨by simp [Int.compare_eq_lt.2 h], size_lt h ha.1 (by omega)⟩
    · simp only [Std.compare_self, Ordering.then, Rat.mul_lt_mul_right (pow2_pos _),
        Rat.natCast_lt_natCast, Nat.compare_eq_lt, Nat.compare_eq_gt, Nat.compare_eq_eq]
      grind
    · exact .inr (.inr ⟨by simp [Int.compare_eq_gt.2 h], size_lt h hb.1 (by omega)⟩)
  have := size_pos p₁ e₁; have := size_pos p₂ e₂
  clear ha hb
  rcases sizes with ⟨order, _⟩ | ⟨order, _⟩ | ⟨order, _⟩ <;> cases s₁ <;> cases s₂ <;>
    simp [UnpackedFloat.compare, value_finite, signum, order] <;> grind

end Netproof
