//! The sources of the methods that the evaluators use.

/// The words by which an evaluator names a method, its citation, and its entry in a list of references.
const SOURCES: &[(&str, &str, &str)] = &[
    (
        "Benjamini",
        "Benjamini and Hochberg 1995",
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, 289–300.",
    ),
    (
        "Cox's",
        "Cox 1972",
        "Cox DR (1972). Regression models and life-tables. Journal of the Royal Statistical Society B 34, 187–220.",
    ),
    (
        "Bonferroni",
        "Dunn 1961",
        "Dunn OJ (1961). Multiple comparisons among means. Journal of the American Statistical Association 56, 52–64.",
    ),
    (
        "Dunnett",
        "Dunnett 1955",
        "Dunnett CW (1955). A multiple comparison procedure for comparing several treatments with a control. Journal of the American Statistical Association 50, 1096–1121.",
    ),
    (
        "Efron",
        "Efron 1977",
        "Efron B (1977). The efficiency of Cox's likelihood function for censored data. Journal of the American Statistical Association 72, 557–565.",
    ),
    (
        "Fisher",
        "Fisher 1935",
        "Fisher RA (1935). The logic of inductive inference. Journal of the Royal Statistical Society 98, 39–82.",
    ),
    (
        "Friedman",
        "Friedman 1937",
        "Friedman M (1937). The use of ranks to avoid the assumption of normality implicit in the analysis of variance. Journal of the American Statistical Association 32, 675–701.",
    ),
    (
        "Schoenfeld",
        "Grambsch and Therneau 1994",
        "Grambsch PM, Therneau TM (1994). Proportional hazards tests and diagnostics based on weighted residuals. Biometrika 81, 515–526.",
    ),
    (
        "Holm",
        "Holm 1979",
        "Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics 6, 65–70.",
    ),
    (
        "Kaplan",
        "Kaplan and Meier 1958",
        "Kaplan EL, Meier P (1958). Nonparametric estimation from incomplete observations. Journal of the American Statistical Association 53, 457–481.",
    ),
    ("Kendall", "Kendall 1938", "Kendall MG (1938). A new measure of rank correlation. Biometrika 30, 81–93."),
    (
        "Kruskal",
        "Kruskal and Wallis 1952",
        "Kruskal WH, Wallis WA (1952). Use of ranks in one-criterion variance analysis. Journal of the American Statistical Association 47, 583–621.",
    ),
    (
        "Whitney",
        "Mann and Whitney 1947",
        "Mann HB, Whitney DR (1947). On a test of whether one of two random variables is stochastically larger than the other. Annals of Mathematical Statistics 18, 50–60.",
    ),
    (
        "log-rank",
        "Mantel 1966",
        "Mantel N (1966). Evaluation of survival data and two new rank order statistics arising in its consideration. Cancer Chemotherapy Reports 50, 163–170.",
    ),
    (
        "Haenszel",
        "Mantel and Haenszel 1959",
        "Mantel N, Haenszel W (1959). Statistical aspects of the analysis of data from retrospective studies of disease. Journal of the National Cancer Institute 22, 719–748.",
    ),
    (
        "nonlinear least squares",
        "Marquardt 1963",
        "Marquardt DW (1963). An algorithm for least-squares estimation of nonlinear parameters. Journal of the Society for Industrial and Applied Mathematics 11, 431–441.",
    ),
    (
        "proportional odds",
        "McCullagh 1980",
        "McCullagh P (1980). Regression models for ordinal data. Journal of the Royal Statistical Society B 42, 109–142.",
    ),
    (
        "McNemar",
        "McNemar 1947",
        "McNemar Q (1947). Note on the sampling error of the difference between correlated proportions or percentages. Psychometrika 12, 153–157.",
    ),
    ("logistic", "Nelder and Wedderburn 1972", GENERALISED_MODELS),
    ("Poisson", "Nelder and Wedderburn 1972", GENERALISED_MODELS),
    (
        "REML",
        "Patterson and Thompson 1971",
        "Patterson HD, Thompson R (1971). Recovery of inter-block information when block sizes are unequal. Biometrika 58, 545–554.",
    ),
    (
        "Satterthwaite",
        "Satterthwaite 1946",
        "Satterthwaite FE (1946). An approximate distribution of estimates of variance components. Biometrics Bulletin 2, 110–114.",
    ),
    (
        "one-sided",
        "Schuirmann 1987",
        "Schuirmann DJ (1987). A comparison of the two one-sided tests procedure and the power approach for assessing the equivalence of average bioavailability. Journal of Pharmacokinetics and Biopharmaceutics 15, 657–680.",
    ),
    (
        "Spearman",
        "Spearman 1904",
        "Spearman C (1904). The proof and measurement of association between two things. American Journal of Psychology 15, 72–101.",
    ),
    ("paired t-test", "Student 1908", "Student (1908). The probable error of a mean. Biometrika 6, 1–25."),
    (
        "Tukey",
        "Tukey 1949",
        "Tukey JW (1949). Comparing individual means in the analysis of variance. Biometrics 5, 99–114.",
    ),
    (
        "negative binomial",
        "Venables and Ripley 2002",
        "Venables WN, Ripley BD (2002). Modern Applied Statistics with S, 4th edition. Springer, New York.",
    ),
    (
        "Welch",
        "Welch 1947",
        "Welch BL (1947). The generalization of 'Student's' problem when several different population variances are involved. Biometrika 34, 28–35.",
    ),
    (
        "Wilcoxon",
        "Wilcoxon 1945",
        "Wilcoxon F (1945). Individual comparisons by ranking methods. Biometrics Bulletin 1, 80–83.",
    ),
    (
        "Wilson",
        "Wilson 1927",
        "Wilson EB (1927). Probable inference, the law of succession, and statistical inference. Journal of the American Statistical Association 22, 209–212.",
    ),
];

const GENERALISED_MODELS: &str = "Nelder JA, Wedderburn RWM (1972). Generalized linear models. Journal of the Royal Statistical Society A 135, 370–384.";

/// The runtime's own name for a method, with its citations.
pub fn cited(method: &'static str) -> String {
    let citations: Vec<_> = SOURCES.iter().filter(|source| method.contains(source.0)).map(|source| source.1).collect();
    if citations.is_empty() { method.to_owned() } else { format!("{method} ({})", citations.join("; ")) }
}

/// Those that a text cites, in alphabetical order.
pub(crate) fn cited_in(text: &str) -> Vec<&'static str> {
    let mut entries: Vec<_> = SOURCES.iter().filter(|source| text.contains(source.1)).map(|source| source.2).collect();
    entries.dedup();
    entries
}
