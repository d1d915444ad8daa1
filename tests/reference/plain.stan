// Every model of the package, written the way the Stan User's Guide would:
// non-centred, vectorised, on the glm functions. It shares nothing with the
// package's own program. Tests take it as the truth, and benchmarks as a peer.
functions {
  /** A Student t around zero, or a normal if df is 0. */
  real symmetric_lpdf(vector x, data real df, data vector scale) {
    if (df == 0) {
      return normal_lupdf(x | 0, scale);
    }
    return student_t_lupdf(x | df, 0, scale);
  }

  /** The (level, effect) matrix of a term that has slopes. */
  matrix correlated_effects(vector raw, vector sds, matrix cor_factor) {
    int E = rows(sds);
    return to_matrix(raw, rows(raw) %/% E, E)
           * diag_pre_multiply(sds, cor_factor)';
  }
}
data {
  int<lower=1, upper=3> family; // Bernoulli, categorical, Gaussian
  int<lower=1> N; // rows
  int<lower=0> K; // predictors
  int<lower=1> C; // linear predictors: the classes if categorical, else 1
  matrix[N, K] X;
  array[family == 3 ? 0 : N] int label;
  vector[family == 3 ? N : 0] y;

  int<lower=0, upper=1> has_intercept;
  real<lower=0> intercept_scale;
  real<lower=0> coef_df;
  vector<lower=0>[K] coef_scale;
  int<lower=0, upper=1> learn_scale;
  int<lower=0, upper=1> horseshoe;
  vector<lower=0>[K] horseshoe_scale;
  real<lower=0> sigma_scale;

  int<lower=0> T; // terms
  int<lower=0, upper=T> V; // the first V terms have slopes
  int<lower=0> S; // slopes in each of those
  array[T] int<lower=1> J; // levels
  array[T, N] int<lower=1> level;
  matrix[N, S] slope_X;
  real<lower=0> group_df;
  vector<lower=0>[T + V * S] sd_scale;

  // For a few large groups: sample intercept + effect of the first term.
  int<lower=0, upper=1 - min(V, 1)> centre_first;
  int<lower=0, upper=1> keep_effects;
}
transformed data {
  array[T] int first_sd;
  array[T] int first_effect;
  int n_effects = 0;
  for (t in 1 : T) {
    first_sd[t] = t + min(t - 1, V) * S;
    first_effect[t] = n_effects + 1;
    n_effects += J[t] * (t <= V ? S + 1 : 1);
  }
}
parameters {
  vector[has_intercept * C] intercept;
  array[C] vector[K] coef_raw;
  array[learn_scale] real<lower=0> prior_scale;
  array[horseshoe] real<lower=0> global_scale;
  array[horseshoe * C] vector<lower=0>[K] local_scale;
  array[family == 3] real<lower=0> sigma;
  array[C] vector<lower=0>[T + V * S] sds;
  array[C, V] cholesky_factor_corr[S + 1] cor_factor;
  array[C] vector[n_effects] effect_raw;
}
transformed parameters {
  matrix[K, C] coef;
  for (c in 1 : C) {
    if (horseshoe) {
      vector[K] spike = global_scale[1] * horseshoe_scale .* local_scale[c];
      coef[ : , c] = coef_raw[c]
                     .* inv_sqrt(inv_square(coef_scale) + inv_square(spike));
    } else if (learn_scale) {
      coef[ : , c] = prior_scale[1] * coef_raw[c];
    } else {
      coef[ : , c] = coef_raw[c];
    }
  }
}
model {
  vector[C] alpha = has_intercept ? intercept : zeros_vector(C);

  intercept ~ normal(0, intercept_scale);
  prior_scale ~ student_t(3, 0, 1);
  global_scale ~ cauchy(0, 1);
  sigma ~ student_t(3, 0, sigma_scale);
  for (c in 1 : C) {
    if (horseshoe) {
      coef_raw[c] ~ std_normal();
      local_scale[c] ~ cauchy(0, 1);
    } else {
      coef_raw[c] ~ symmetric(coef_df, coef_scale);
    }
  }

  if (T == 0) {
    if (family == 1) {
      label ~ bernoulli_logit_glm(X, alpha[1], coef[ : , 1]);
    } else if (family == 2) {
      label ~ categorical_logit_glm(X, alpha, coef);
    } else {
      y ~ normal_id_glm(X, alpha[1], coef[ : , 1], sigma[1]);
    }
  } else {
    matrix[family == 2 ? C : 0, N] logits;
    for (c in 1 : C) {
      vector[N] shift;
      sds[c] ~ symmetric(group_df, sd_scale);
      for (t in 1 : T) {
        int E = t <= V ? S + 1 : 1;
        vector[J[t] * E] raw = segment(effect_raw[c], first_effect[t],
                                       J[t] * E);
        vector[J[t]] varying_intercept;
        matrix[J[t], t <= V ? E : 0] effects;
        if (t == 1 && centre_first) {
          raw ~ normal(alpha[c], sds[c, 1]);
          varying_intercept = raw - alpha[c];
        } else if (t > V) {
          raw ~ std_normal();
          varying_intercept = sds[c, first_sd[t]] * raw;
        } else {
          raw ~ std_normal();
          cor_factor[c, t] ~ lkj_corr_cholesky(2);
          effects = correlated_effects(raw, segment(sds[c], first_sd[t], E),
                                       cor_factor[c, t]);
          varying_intercept = effects[ : , 1];
        }
        if (t == 1) {
          shift = (alpha[c] + varying_intercept)[level[t]];
        } else {
          shift += varying_intercept[level[t]];
        }
        for (e in 2 : E) {
          shift += effects[level[t], e] .* slope_X[ : , e - 1];
        }
      }
      if (family == 1) {
        label ~ bernoulli_logit_glm(X, shift, coef[ : , 1]);
      } else if (family == 2) {
        logits[c] = (shift + X * coef[ : , c])';
      } else {
        y ~ normal_id_glm(X, shift, coef[ : , 1], sigma[1]);
      }
    }
    if (family == 2) {
      for (n in 1 : N) {
        label[n] ~ categorical_logit(logits[ : , n]);
      }
    }
  }
}
generated quantities {
  // Term after term, effect after effect, level after level.
  array[C] vector[keep_effects * n_effects] effect;
  for (c in 1 : C * keep_effects) {
    for (t in 1 : T) {
      int E = t <= V ? S + 1 : 1;
      int from = first_effect[t];
      int to = from + J[t] * E - 1;
      vector[J[t] * E] raw = effect_raw[c, from : to];
      if (t == 1 && centre_first) {
        effect[c, from : to] = raw - (has_intercept ? intercept[c] : 0);
      } else if (t > V) {
        effect[c, from : to] = sds[c, first_sd[t]] * raw;
      } else {
        effect[c, from : to] = to_vector(correlated_effects(
          raw, segment(sds[c], first_sd[t], E), cor_factor[c, t]));
      }
    }
  }
}
