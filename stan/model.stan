// Every model of the package: a regression with varying effects.
//
// The parameters are roughly independent standard normals. The transformed parameters
// map them to the model's own quantities through a normal approximation of the
// likelihood (precision "info", precision times mean "pull"), and add the Jacobian.
// The approximation therefore sets the speed of sampling, never the posterior.
//
// Long vectors are used only whole or in slices, so that `stanc --O1` keeps them as
// structs of arrays; check with `stanc --O1 --debug-mem-patterns` after any edit.
// Never assign a bare slice to an element of an array of such vectors: it is copied in
// place, and the elements of a new array share their memory. Adding `zero` avoids that.
functions {
  #include scales.stanfunctions
  #include levels.stanfunctions

  /** The weighted sum of log(x). With fewer weights, each serves eight entries. */
  real weighted_logs(vector x, data vector weight) {
    int n = rows(weight);
    real result;
    if (n == rows(x)) {
      result = dot_product(weight, log(x));
    } else {
      vector[4 * n] twos = x[1 : (4 * n)] .* x[(4 * n + 1) : (8 * n)];
      vector[2 * n] fours = twos[1 : (2 * n)] .* twos[(2 * n + 1) : (4 * n)];
      vector[n] eights = fours[1 : n] .* fours[(n + 1) : (2 * n)];
      result = dot_product(weight, log(eights));
    }
    return result;
  }
}
data {
  // Sizes. Effects are held as differences from the last class.
  int<lower=0> N; // rows
  int<lower=0> K; // intercept and predictors
  int<lower=1> C; // classes of a categorical model, otherwise 1
  int<lower=0> T; // terms
  array[T] int<lower=1> n_levels;
  array[T] int<lower=1> n_effects;
  int<lower=0> M; // effects of all levels, per class difference

  // Likelihood: 1 logistic, 2 softmax, 3 normal, 4 normal by cross-products,
  // 5 logistic with a normal effect per row integrated out.
  int<lower=1, upper=5> likelihood;
  int<lower=0, upper=1> dense;
  // A sparse X comes by compressed rows, and this is the column that centres it.
  matrix[N, dense ? K : 1] X;
  int<lower=0> n_x;
  vector[n_x] x_value;
  array[n_x] int x_column;
  array[(N + 1) * (1 - dense)] int x_start;
  vector[K * (1 - dense)] x_center; // still to subtract
  // Z likewise; in form 4, the upper triangle of the effects' cross-products.
  int<lower=0> n_z;
  vector[n_z] z_value;
  array[n_z] int z_column;
  array[(likelihood == 4 ? M : N) + 1] int z_start;
  // If folded, rows an eighth of N apart have the same weight and share a logarithm.
  int<lower=0, upper=1> folded;
  vector[folded ? N %/% 8 : N] weight;
  vector[likelihood == 3 ? N : 0] y;
  // Each row's scores are taken from that of its likeliest class, against overflow.
  array[likelihood == 2 ? C - 1 : 0] vector[N] is_likeliest;
  // The part of the log likelihood that is linear.
  vector[K * C] coef_linear;
  vector[M * max(C - 1, 1)] effect_linear;
  // Cross-products, taken around an origin near the fit so that little cancels.
  matrix[likelihood == 4 ? K : 0, likelihood == 4 ? K : 0] x_by_x;
  matrix[likelihood == 4 ? M : 0, likelihood == 4 ? K : 0] z_by_x;
  vector[likelihood == 4 ? K : 0] coef_origin;
  vector[likelihood == 4 ? M : 0] effect_origin;
  real residual_squares; // at that origin, plus a floor
  real total_weight;
  int<lower=0> n_probits;
  vector[n_probits] probit_weight;
  vector[n_probits] probit_slope;

  // Scale parameters, theta: S log sds, then partial correlations.
  int<lower=0> S;
  int<lower=S> H;
  vector[S] log_prior_scale;
  vector[S] prior_df;
  array[S] int pool;
  vector[H - S] lkj_power;
  array[T] int sd_start;
  array[T] int cor_start;
  int<lower=0> noise_slot; // sigma, or the sd of the integrated effect; 0 if none
  int<lower=0> global_slot; // the learned or the horseshoe's global scale

  // Coefficients, by class. Prior precision is fixed + shrunk / (global * local)^2.
  vector[K * C] fixed_precision;
  vector[K * C] shrunk_precision;
  vector[K * C] is_slope;
  real<lower=0> coef_df; // 0 for a normal prior and the horseshoe
  int<lower=0> n_local;
  array[K * C] int local_index; // any, for an intercept

  // Whitening of the scales.
  vector[H] theta_center;
  vector[H] theta_scale;
  vector[H] theta_skew;
  matrix[H, H] theta_root;
  // Noise in the scores flattens the logistic curve: the likelihood's precision is the
  // one given below, divided by (blur_base + sum(blur .* sd^2))^blur_power.
  real<lower=0> blur_power;
  real<lower=0> blur_base;
  vector<lower=0>[S] blur;
  // 1 for sds that grow as the curve flattens. With no blur of their own, they add
  // nothing to the Jacobian.
  vector[H] stretched;
  vector[n_local] local_center;
  vector[n_local] local_scale;

  // Whitening of the coefficients: 1 fixed rotation, 2 none,
  // 3 Cholesky factor given the scales, 4 the same with the effects included.
  int<lower=1, upper=4> whitening;
  int<lower=0> B; // length of the block that this whitens
  vector[B] block_pull;
  vector[whitening <= 2 ? B : 0] block_info;
  vector[whitening == 1 ? B : 0] block_prior;
  vector[K * C] is_unswept; // otherwise the info includes the prior
  matrix[whitening == 2 ? 0 : B, whitening == 2 ? 0 : B] block_matrix;

  // Whitening of the effects, level by level, given all that comes before them.
  int<lower=0> n_info;
  vector[n_info] level_info; // lower triangles, one entry of all levels at a time
  int<lower=0> U; // effects outside the block
  vector[U] level_pull;
  int<lower=0> n_coupled;
  array[n_coupled] int coupled; // the coefficients that move the effects
  matrix[U, n_coupled] coupling;
  array[T] int<lower=0, upper=1> is_nested;
  int<lower=0> n_nesting;
  vector[n_nesting] nesting_value;
  array[n_nesting] int nesting_column;
  array[U + 1] int nesting_start;
  // The coefficient that takes up the mean of each effect, if any does.
  int<lower=0, upper=1> sweeps;
  array[sum(n_effects)] int swept_column;
}
transformed data {
  int Q = max(C - 1, 1);
  int P = K * C;
  int N_softmax = N * (C > 1);
  vector[N] ones = rep_vector(1, N);
  vector[n_local] local_ones = rep_vector(1, n_local);
  vector[P] is_intercept = 1 - is_slope;
  // From differences to classes that sum to zero.
  matrix[C, Q] to_classes = identity_matrix(C)[ : , 1 : Q] - (C > 1) * inv(C);

  // For each term, by effect and then class: the positions of its first and last level,
  // and the coefficient that takes up its mean.
  int max_effects = max(append_array(n_effects, {1}));
  array[T, max_effects * Q] int first;
  array[T, max_effects * Q] int last;
  array[T, max_effects, C] int swept;
  {
    int position = 0;
    int effect_number = 0;
    for (t in 1 : T) {
      for (e in 1 : n_effects[t]) {
        effect_number += 1;
        for (q in 1 : Q) {
          first[t, (e - 1) * Q + q] = (q - 1) * M + position + 1;
          last[t, (e - 1) * Q + q] = (q - 1) * M + position + n_levels[t];
        }
        for (c in 1 : C) {
          swept[t, e, c] = (c - 1) * K + swept_column[effect_number];
        }
        position += n_levels[t];
      }
    }
  }
}
parameters {
  vector[H] raw_theta;
  vector[n_local] raw_local;
  vector[whitening <= 2 ? B : 0] raw_coef;
  vector[whitening > 2 ? B : 0] raw_joint;
  vector[U] raw_effect;
}
transformed parameters {
  vector[P] coef;
  vector[M * Q] effect;
  vector[H] theta;
  vector[S] log_sd;
  real log_prior = 0; // with the Jacobian
  {
    // Scales, and how they change the likelihood's precision and pull.
    real info_gain = 1;
    real pull_gain = 1;
    real shrinkage = 1;
    real zero = 0;
    if (H > 0) {
      vector[H] normal_theta = theta_root * raw_theta;
      for (h in 1 : H) {
        real bend = hypot(1, normal_theta[h]);
        theta[h] = theta_center[h] + theta_scale[h] * normal_theta[h]
                   + theta_skew[h] * (bend - 1);
        log_prior += log(theta_scale[h] + theta_skew[h] * normal_theta[h] / bend);
      }
      if (blur_power > 0) {
        real noise = blur_base;
        for (s in 1 : S) {
          noise += blur[s] * exp(2 * theta[s]);
        }
        info_gain = pow(noise, -blur_power);
        pull_gain = sqrt(info_gain);
        theta -= log(pull_gain) * stretched;
      } else if (noise_slot > 0) {
        info_gain = exp(2 * (theta_center[noise_slot] - theta[noise_slot]));
        pull_gain = info_gain;
      }
      if (global_slot > 0) {
        shrinkage = exp(-2 * theta[global_slot]);
      }
      log_sd = split_pools(theta, pool);
      for (s in 1 : S) {
        log_prior += log_half_t(log_sd[s] - log_prior_scale[s], prior_df[s]);
      }
      for (h in (S + 1) : H) {
        log_prior -= 2 * lkj_power[h - S] * log(cosh(theta[h]));
      }
    }

    // Prior precision of the coefficients.
    vector[P] precision = rep_vector(shrinkage, P) .* shrunk_precision;
    if (n_local > 0) {
      vector[n_local] log_local = local_center + local_scale .* raw_local;
      vector[n_local] local_precision = exp(-2 * log_local);
      if (coef_df > 0) {
        // A Student t is a normal whose precision is gamma distributed.
        log_prior -= coef_df * (sum(log_local) + 0.5 * sum(local_precision));
      } else {
        log_prior -= sum(log_local) + sum(log(local_ones + local_precision));
      }
      precision = precision .* local_precision[local_index];
    }
    precision = precision + fixed_precision;

    // The coefficients, with the means of the effects swept into them.
    if (whitening <= 2) {
      vector[P] total = rep_vector(info_gain, P) .* block_info;
      if (whitening == 1) {
        total += rep_vector(shrinkage, P) .* block_prior;
      } else {
        total += precision .* is_unswept;
      }
      log_prior -= 0.5 * sum(log(total));
      coef = (rep_vector(pull_gain, P) .* block_pull + sqrt(total) .* raw_coef)
             ./ total;
      if (whitening == 1) {
        coef = block_matrix * coef;
      }
    } else {
      // Divided by info_gain, which leaves the likelihood's part as data.
      matrix[B, B] joint = block_matrix;
      for (p in 1 : P) {
        real entry = sum(precision[p : p]);
        joint[p, p] += entry * is_unswept[p] / info_gain;
      }
      for (t in 1 : (whitening == 4 ? T : 0)) {
        int D = n_effects[t] * Q;
        matrix[D, D] prior_root = effect_root(theta, sd_start[t], cor_start[t],
                                              n_effects[t], C);
        matrix[D, D] prior = crossprod(prior_root) / info_gain;
        for (k in 1 : D) {
          for (l in 1 : D) {
            for (j in P : (P + n_levels[t] - 1)) {
              joint[first[t, k] + j, first[t, l] + j] += prior[k, l];
            }
          }
        }
      }
      matrix[B, B] joint_root = cholesky_decompose(symmetrize_from_lower_tri(joint));
      vector[B] half_solved = mdivide_left_tri_low(joint_root, block_pull)
                              * (pull_gain / info_gain)
                              + raw_joint / sqrt(info_gain);
      array[B] real block = to_array_1d(mdivide_right_tri_low(half_solved',
                                                              joint_root));
      log_prior -= log_root_determinant(joint_root) + 0.5 * B * log(info_gain);
      coef = rep_vector(zero, P) + to_vector(block[1 : P]);
      if (whitening == 4 && M > 0) {
        effect = rep_vector(zero, M * Q) + to_vector(block[(P + 1) : B]);
      }
    }

    vector[U] pull;
    vector[U * (n_nesting > 0)] deviation; // the effects without their means
    if (U > 0) {
      pull = rep_vector(pull_gain, U) .* level_pull;
      if (n_coupled > 0) {
        pull += coupling * (info_gain * coef[coupled]);
      }
      if (n_nesting > 0) {
        deviation = rep_vector(zero, U);
      }
    }

    int info_start = 0;
    for (t in 1 : T) {
      int J = n_levels[t];
      int E = n_effects[t];
      int D = E * Q;
      matrix[D, D] prior_root = effect_root(theta, sd_start[t], cor_start[t], E, C);
      matrix[D, D] prior = crossprod(prior_root);
      array[D] vector[J] own;
      if (whitening == 4) {
        for (k in 1 : D) {
          own[k] = effect[first[t, k] : last[t, k]] + zero;
        }
      } else {
        // inverse_root(info + prior) of every level. Entry [k, l] is a vector over the
        // levels, so that each operation serves them all.
        array[D, D] vector[J] cholesky;
        array[D, D] vector[J] root;
        vector[J] gains = rep_vector(info_gain, J);
        for (k in 1 : D) {
          for (l in 1 : k) {
            real prior_entry = prior[k, l];
            vector[J] entry = gains .* level_info[(info_start + 1) : (info_start + J)]
                              + prior_entry;
            info_start += J;
            for (i in 1 : (l - 1)) {
              entry -= cholesky[k, i] .* cholesky[l, i];
            }
            if (l < k) {
              cholesky[k, l] = entry .* root[l, l];
            } else {
              root[k, k] = inv(sqrt(entry));
              log_prior -= 0.5 * sum(log(entry));
            }
          }
          for (l in 1 : (k - 1)) {
            vector[J] entry = rep_vector(zero, J);
            for (i in l : (k - 1)) {
              entry -= cholesky[k, i] .* root[i, l];
            }
            root[k, l] = entry .* root[k, k];
          }
        }

        vector[U] term_pull = pull;
        if (is_nested[t]) {
          term_pull = pull
                      + csr_matrix_times_vector(U, U, nesting_value, nesting_column,
                                                nesting_start, info_gain * deviation);
        }

        array[D] real excess = rep_array(0, D);
        array[D] real mean_effect = rep_array(0, D);
        if (sweeps) {
          // The change of pull that makes the effects sum to zero.
          array[D] vector[J] noise;
          array[D] vector[J] signal;
          for (k in 1 : D) {
            noise[k] = raw_effect[first[t, k] : last[t, k]] + zero;
            vector[J] entry = root[k, k] .* term_pull[first[t, k] : last[t, k]];
            for (l in 1 : (k - 1)) {
              entry += root[k, l] .* term_pull[first[t, l] : last[t, l]];
            }
            signal[k] = entry;
          }
          matrix[D, D] total_root = inverse_root(sum_of_variances(root));
          vector[D] total_noise = total_root * sum_of_products(root, noise);
          vector[D] total_signal = total_root * sum_of_products(root, signal);
          excess = to_array_1d(total_root' * (total_noise + total_signal));

          // The noise that this removed sets the mean, which only the priors see.
          matrix[D, D] mean_precision = J * prior;
          vector[D] mean_pull = rep_vector(0, D);
          for (e in 1 : E) {
            for (c in 1 : C) {
              int p = swept[t, e, c];
              real coef_precision = sum(precision[p : p]);
              real coef_pull = coef_precision * sum(coef[p : p]);
              for (q in 1 : Q) {
                int k = (e - 1) * Q;
                mean_pull[k + q] += coef_pull * to_classes[c, q];
                for (r in 1 : q) {
                  mean_precision[k + q, k + r] += to_classes[c, q] * to_classes[c, r]
                                                  * coef_precision;
                }
              }
            }
          }
          matrix[D, D] mean_root = inverse_root(mean_precision);
          mean_effect = to_array_1d(mean_root' * (mean_root * mean_pull + total_noise));
          log_prior += log_root_determinant(mean_root)
                       + log_root_determinant(total_root);
          for (e in 1 : E) {
            for (c in 1 : C) {
              int p = swept[t, e, c];
              real returned = 0;
              for (q in 1 : Q) {
                returned += to_classes[c, q] * mean_effect[(e - 1) * Q + q];
              }
              coef[p : p] = coef[p : p] - returned;
            }
          }
        }

        array[D] vector[J] white;
        for (back in 1 : D) {
          int k = D + 1 - back;
          vector[J] entry = raw_effect[first[t, k] : last[t, k]];
          for (l in 1 : k) {
            entry += root[k, l] .* (term_pull[first[t, l] : last[t, l]] - excess[l]);
          }
          white[k] = entry;
          vector[J] spread = root[k, k] .* entry;
          for (i in (k + 1) : D) {
            spread += root[i, k] .* white[i];
          }
          if (n_nesting > 0) {
            deviation[first[t, k] : last[t, k]] = spread;
          }
          spread += mean_effect[k];
          own[k] = spread;
          effect[first[t, k] : last[t, k]] = spread;
        }
      }
      log_prior += log_effect_prior(own, J, prior_root, prior);
    }

    vector[P] squares = precision .* square(coef);
    if (coef_df > 0 && n_local == 0) {
      log_prior -= 0.5 * dot_product(is_intercept, squares)
                   + 0.5 * (coef_df + 1)
                   * dot_product(is_slope, log(coef_df + squares));
    } else {
      log_prior -= 0.5 * sum(squares);
    }
    if (global_slot > 0 || n_local > 0) {
      log_prior += 0.5 * sum(log(precision));
    }
  }
}
model {
  target += log_prior;
  real log_noise = noise_slot > 0 ? theta[noise_slot] : 0;
  if (likelihood == 4) {
    vector[K] coef_step = coef - coef_origin;
    real squares = residual_squares
                   + dot_product(coef_step, coef_linear + x_by_x * coef_step);
    if (M > 0) {
      vector[M] effect_step = effect - effect_origin;
      vector[M] among_effects = csr_matrix_times_vector(M, M, z_value, z_column,
                                                        z_start, effect_step);
      squares += dot_product(effect_step,
                             effect_linear + z_by_x * coef_step + among_effects);
    }
    target += -total_weight * log_noise - 0.5 * exp(-2 * log_noise) * squares;
  } else {
    array[Q] vector[N_softmax] class_score;
    vector[N_softmax] top;
    for (q in 1 : Q) {
      vector[K] slope = coef[((q - 1) * K + 1) : (q * K)];
      if (C > 1) {
        slope -= coef[(Q * K + 1) : P];
      }
      vector[cols(X)] dense_slope;
      if (dense) {
        dense_slope = slope;
      } else {
        real shift = dot_product(x_center, slope);
        dense_slope = rep_vector(shift, 1);
      }
      vector[N] score = X * dense_slope;
      if (!dense) {
        score += csr_matrix_times_vector(N, K, x_value, x_column, x_start, slope);
      }
      if (M > 0) {
        score += csr_matrix_times_vector(N, M, z_value, z_column, z_start,
                                         effect[((q - 1) * M + 1) : (q * M)]);
      }
      if (likelihood == 1) {
        // `ones` keeps the compiler from turning log(1 + exp(x)) into a scalar loop.
        vector[N] inverse_chance = ones + exp(score);
        target += -weighted_logs(inverse_chance, weight);
      } else if (likelihood == 2) {
        class_score[q] = score;
        if (q == 1) {
          top = is_likeliest[q] .* score;
        } else {
          top += is_likeliest[q] .* score;
        }
      } else if (likelihood == 3) {
        real squares = residual_squares + dot_product(weight, square(score - y));
        target += -total_weight * log_noise - 0.5 * exp(-2 * log_noise) * squares;
      } else {
        // The logistic curve is a mixture of probits, whose integrals are known.
        vector[N] chance = rep_vector(0, N);
        for (i in 1 : n_probits) {
          real steepness = inv_sqrt(inv_square(probit_slope[i]) + exp(2 * log_noise));
          chance += probit_weight[i] * Phi(steepness * score);
        }
        target += dot_product(weight, log(chance));
      }
    }
    if (likelihood == 2) {
      vector[N] total = exp(-top);
      for (q in 1 : Q) {
        total += exp(class_score[q] - top);
      }
      target += -weighted_logs(total, weight);
    }
    if (likelihood <= 2) {
      target += dot_product(coef_linear, coef);
      if (M > 0) {
        target += dot_product(effect_linear, effect);
      }
    }
  }
}
