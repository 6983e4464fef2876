import Netproof.Field
/-! Facts about the statements that both checkers need. -/
namespace Netproof
open Lean.Grind Std
attribute [local instance] Ring.intCast Semiring.natCast
set_option linter.unusedSectionVars false
variable {R : Type} [Field R] [LE R] [LT R] [LawfulOrderLT R] [IsLinearOrder R] [OrderedRing R]

/-- The reference order is one of the orders. -/
theorem reference_computes (neurons : List Neuron) (values : List Float32) :
    Computes neurons values (neurons.foldl (fun values n => values ++ [n.float32 values]) values) := by
  induction neurons generalizing values with
  | nil => exact .done _
  | cons n rest ih =>
    have onward (operands : List (Word × Float32)) {done start} (sums : SumsTo done start) :
        SumsTo (done ++ operands.map fun (w, h) => .product (float w) h)
          (operands.foldl (fun sum (w, h) => sum + float w * h) start) := by
      induction operands generalizing done start with
      | nil => simpa
      | cons operand _ ih => simpa using ih (sums.add (.product (float operand.1) operand.2))
    exact .next ((onward _ .zero).add (.constant _)) (ih _)

variable {row : Row}

theorem Row.Met.sides {x y : List R} (met : row.Met x y) :
    let value := dot row.outputs y + dot row.inputs x + ofRat row.constant
    value ≤ 0 ∧ (row.strict → value < 0) := by
  simp only [Row.Met] at met; grind only

theorem Row.margin_eq {i j} (margin : row.margin = some (i, j)) :
    row.inputs = [] ∧ (row.outputs = [(i, 1), (j, -1)] ∨ row.outputs = [(j, -1), (i, 1)]) := by
  unfold Row.margin at margin; grind

theorem HoldsExactly.nil {net} : HoldsExactly net [] := fun _ _ _ _ _ _ _ _ _ => nofun

theorem HoldsExactly.cons {net region rest} (first : HoldsExactly net [region])
    (later : HoldsExactly net rest) :
    HoldsExactly net (region :: rest) := fun R _ _ _ _ _ _ sqrt roots =>
  List.forall_mem_cons.2 ⟨first R sqrt roots region List.mem_cons_self, later R sqrt roots⟩

theorem HoldsInFloat32.nil {net} : HoldsInFloat32 net [] := fun _ _ _ _ _ _ _ => nofun

theorem HoldsInFloat32.cons {net region rest} (first : HoldsInFloat32 net [region])
    (later : HoldsInFloat32 net rest) : HoldsInFloat32 net (region :: rest) := fun R _ _ _ _ _ _ =>
  List.forall_mem_cons.2 ⟨first R region List.mem_cons_self, later R⟩

theorem IsNearest.closest {x : R} {y low high} (nearest : IsNearest x y) (above : ofRat low ≤ x) (below : x ≤ ofRat high)
    (modest : -2 ^ 127 ≤ low ∧ high ≤ 2 ^ 127) : IsClosest x y := by
  have := (ofRat_le (R := R)).2 modest.1; have := (ofRat_le (R := R)).2 modest.2
  have := (ofRat_lt (R := R)).2 (show (2 ^ 127 : Rat) < 2 ^ 128 - 2 ^ 103 by decide +kernel)
  rw [ofRat_neg] at *
  rwa [IsNearest, if_neg] at nearest
  generalize (2 ^ 127 : Rat) = a, (2 ^ 128 - 2 ^ 103 : Rat) = b at *; clear modest nearest; unfold magnitude; grind only

end Netproof
