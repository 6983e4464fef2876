import Netproof.Rounding.Unpacked
import Netproof.Rounding.Bits
/-! The operations of `Float32`, in terms of exact values. -/
namespace Netproof
open Float.Model Float.Model.UnpackedFloat

/-- Unless `x` is close to overflow, `y` is finite and near it. -/
def Approximates (x : Rat) (y : Float32) : Prop := x.abs ≤ pow2 127 → y.isFinite ∧ Near x (toRat y)

theorem pack_spec {u} (fits : Fits u) :
    (Float32.ofModel (.pack u)).isFinite ∧ toRat (.ofModel (.pack u)) = unpackedValue u := by
  have same : (Float32.Model.pack u).unpack = u := unpack_pack fits
  simp only [Float32.isFinite, Float32.Model.isFinite, toRat, same, and_true]
  cases u <;> first | rfl | exact fits.1.elim

theorem Rounds.packed {x u} (rounds : Rounds x u) (small : x.abs ≤ pow2 127) :
    let y := Float32.ofModel (.pack u)
    y.isFinite ∧ Near x (toRat y) ∧ Faithful x (toRat y) := by
  have : pow2 128 = 2 * pow2 127 := pow2_succ 127
  have : pow2 (-126) < pow2 127 := by decide +kernel
  have := pow2_pos (-126)
  have near := rounds.2.1
  have packed := pack_spec (fits_of_small rounds.1 (by simp only [Near, Rat.abs] at *; grind))
  exact ⟨packed.1, packed.2 ▸ rounds.2⟩

theorem Rounds.approximates {x u} (rounds : Rounds x u) : Approximates x (.ofModel (.pack u)) :=
  fun small => (rounds.packed small).imp_right And.left

theorem float_spec {w : Word} (finite : finiteWord w) :
    (float w).isFinite ∧ toRat (float w) = Format.binary32.value w :=
  have word := unpack_word finite
  have packed := pack_spec (fits_unpack _ word.1)
  ⟨packed.1, packed.2.trans word.2⟩

theorem zero_spec : (float 0).isFinite ∧ toRat (float 0) = 0 := by decide +kernel

variable {a b : Float32}

theorem fits (ha : a.isFinite) : Fits a.toModel.unpack := fits_unpack _ ha

theorem add_spec (ha : a.isFinite) (hb : b.isFinite) : Approximates (toRat a + toRat b) (a + b) :=
  (add_rounds (fits ha).1 (fits hb).1).approximates

theorem sub_spec (ha : a.isFinite) (hb : b.isFinite) : Approximates (toRat a - toRat b) (a - b) :=
  (sub_rounds (fits ha).1 (fits hb).1).approximates

theorem mul_spec (ha : a.isFinite) (hb : b.isFinite) : Approximates (toRat a * toRat b) (a * b) :=
  (mul_rounds (fits ha).1 (fits hb).1).approximates

theorem div_spec (ha : a.isFinite) (hb : b.isFinite) (nonzero : toRat b ≠ 0) :
    Approximates (toRat a / toRat b) (a / b) :=
  (div_rounds (fits ha).1 (fits hb).1 nonzero).approximates

theorem lt_spec (ha : a.isFinite) (hb : b.isFinite) : a < b ↔ toRat a < toRat b := by
  have unfolded : a < b ↔ a.toModel.unpack.lt b.toModel.unpack := decide_eq_true_iff
  rw [unfolded]
  rcases compare_spec (fits ha).1 (fits hb).1 with ⟨order, _⟩ | ⟨order, _⟩ | ⟨order, _⟩ <;>
    simp [UnpackedFloat.lt, order, toRat] <;> grind

theorem le_spec (ha : a.isFinite) (hb : b.isFinite) : a ≤ b ↔ toRat a ≤ toRat b := by
  have unfolded : a ≤ b ↔ a.toModel.unpack.le b.toModel.unpack := decide_eq_true_iff
  rw [unfolded]
  rcases compare_spec (fits ha).1 (fits hb).1 with ⟨order, _⟩ | ⟨order, _⟩ | ⟨order, _⟩ <;>
    simp [UnpackedFloat.le, order, toRat] <;> grind

theorem abs_spec (ha : a.isFinite) : a.abs.isFinite ∧ toRat a.abs = (toRat a).abs := by
  suffices ∀ u, Fits u → Fits u.abs ∧ unpackedValue u.abs = (unpackedValue u).abs from
    have ⟨fits, value⟩ := this _ (fits ha)
    ⟨(pack_spec fits).1, (pack_spec fits).2.trans value⟩
  intro u fits
  cases u <;> try exact fits.1.elim
  · exact ⟨⟨trivial, nofun⟩, rfl⟩
  rename_i s m e p
  refine ⟨⟨fits.1, fun _ _ _ _ h => by cases h; exact fits.2 _ _ _ _ rfl⟩, ?_⟩
  have := size_pos p e
  cases s <;> simp only [UnpackedFloat.abs, value_finite, signum, Rat.abs] <;> grind

theorem is_zero {u} (canonical : Canonical u) (zero : unpackedValue u = 0) : ∃ s, u = .zero s := by
  cases u <;> try exact canonical.elim
  · exact ⟨_, rfl⟩
  rename_i s m e p
  have := size_pos p e
  cases s <;> simp only [value_finite, signum] at zero <;> grind

/-- Adding zero is exact. -/
theorem add_zero_spec (ha : a.isFinite) (hb : b.isFinite) (zero : toRat a = 0 ∨ toRat b = 0) :
    (a + b).isFinite ∧ toRat (a + b) = toRat a + toRat b := by
  suffices ∀ u v, Fits u → Fits v → unpackedValue u = 0 ∨ unpackedValue v = 0 →
      Fits (u.add b32 v) ∧ unpackedValue (u.add b32 v) = unpackedValue u + unpackedValue v from
    have ⟨fits, value⟩ := this _ _ (fits ha) (fits hb) zero
    ⟨(pack_spec fits).1, (pack_spec fits).2.trans value⟩
  intro u v hu hv zero
  have zero := zero.imp (is_zero hu.1) (is_zero hv.1)
  cases u <;> cases v <;> try (first | exact hu.1.elim | exact hv.1.elim)
  · simp only [UnpackedFloat.add]
    split <;> exact ⟨⟨trivial, nofun⟩, (Rat.add_zero _).symm⟩
  · exact ⟨hv, (Rat.zero_add _).symm⟩
  · exact ⟨hu, (Rat.add_zero _).symm⟩
  · simp at zero

/-- Multiplying by zero is exact. -/
theorem mul_zero_spec (ha : a.isFinite) (hb : b.isFinite) (zero : toRat a * toRat b = 0) :
    (a * b).isFinite ∧ toRat (a * b) = 0 := by
  suffices ∀ u v, Canonical u → Canonical v → unpackedValue u = 0 ∨ unpackedValue v = 0 →
      Fits (u.mul b32 v) ∧ unpackedValue (u.mul b32 v) = 0 from
    have ⟨fits, value⟩ := this _ _ (fits ha).1 (fits hb).1 (Rat.mul_eq_zero.1 zero)
    ⟨(pack_spec fits).1, (pack_spec fits).2.trans value⟩
  intro u v hu hv zero
  have zero := zero.imp (is_zero hu) (is_zero hv)
  cases u <;> cases v <;> try (first | exact hu.elim | exact hv.elim)
  iterate 3 exact ⟨⟨trivial, nofun⟩, rfl⟩
  simp at zero

end Netproof
