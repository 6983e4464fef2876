/* FANN's quickprop on 2-2-1 XOR, with stopping and restarts. learning_speed.py builds and runs it.
 *
 * Usage: fann_quickprop TRIALS. Prints the epochs run and the seconds of processor time.
 */
#include <floatfann.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LIMIT = 40, MOST_RESTARTS = 50 };

static void xor_pattern(unsigned index, unsigned inputs, unsigned outputs, fann_type *input,
                        fann_type *output)
{
    (void)inputs;
    (void)outputs;
    input[0] = index & 2 ? 1 : -1;
    input[1] = index & 1 ? 1 : -1;
    output[0] = input[0] == input[1] ? -1 : 1;
}

/* FANN counts wrong outputs during the training pass, so the check costs it nothing more. */
static long run_trial(struct fann *network, struct fann_train_data *patterns)
{
    long epochs = 0;
    for (int attempt = 0; attempt <= MOST_RESTARTS; attempt++) {
        fann_randomize_weights(network, -1, 1);
        for (int age = 0; age <= LIMIT; age++) {
            fann_train_epoch(network, patterns);
            epochs++;
            if (fann_get_bit_fail(network) == 0)
                return epochs;
        }
    }
    return epochs;
}

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    struct fann *network = fann_create_standard(3, 2, 2, 1);
    struct fann_train_data *patterns = fann_create_train_from_callback(4, 2, 1, xor_pattern);
    fann_set_training_algorithm(network, FANN_TRAIN_QUICKPROP);
    fann_set_activation_function_hidden(network, FANN_SIGMOID_SYMMETRIC);
    fann_set_activation_function_output(network, FANN_SIGMOID_SYMMETRIC);
    fann_set_train_error_function(network, FANN_ERRORFUNC_TANH);
    fann_set_learning_rate(network, 4);
    fann_set_quickprop_mu(network, 2.25f);
    fann_set_bit_fail_limit(network, 0.4f);
    srand(1);

    long epochs = 0;
    clock_t start = clock();
    for (long trials = atol(arguments[1]); trials > 0; trials--)
        epochs += run_trial(network, patterns);
    printf("%ld %f\n", epochs, (double)(clock() - start) / CLOCKS_PER_SEC);

    fann_destroy_train(patterns);
    fann_destroy(network);
    return 0;
}
