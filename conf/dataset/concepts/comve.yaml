name: comve
licence: CC BY-SA 4.0
credit: Wang et al. (2020), SemEval-2020 Task 4
folder: concepts/comve
format: comve
pair: [sense, nonsense]
files:
  - path: train/subtaskA_data_all.csv
    url: https://raw.githubusercontent.com/wangcunxiang/SemEval2020-Task4-Commonsense-Validation-and-Explanation/c55b1a9e6cb66997675f85073e17a9522cf38c2c/ALL%20data/Training%20%20Data/subtaskA_data_all.csv
    sha256: e0f0dca581e92d6f97a819f44a3157058741e1c9dc92fd036f91bf3adf382215
    split: train
  - path: train/subtaskA_answers_all.csv
    url: https://raw.githubusercontent.com/wangcunxiang/SemEval2020-Task4-Commonsense-Validation-and-Explanation/c55b1a9e6cb66997675f85073e17a9522cf38c2c/ALL%20data/Training%20%20Data/subtaskA_answers_all.csv
    sha256: 8a30a09dcfcdc536d03201bea976708dff3813691667a3c1a346af15bfabbc69
    split: train
    column: label
  - path: dev/subtaskA_dev_data.csv
    url: https://raw.githubusercontent.com/wangcunxiang/SemEval2020-Task4-Commonsense-Validation-and-Explanation/c55b1a9e6cb66997675f85073e17a9522cf38c2c/ALL%20data/Dev%20Data/subtaskA_dev_data.csv
    sha256: 60f32177d667016e4ca2513fe75113f4e30b8336e3d3c5b8de4bcedfa53571bc
    split: dev
  - path: dev/subtaskA_gold_answers.csv
    url: https://raw.githubusercontent.com/wangcunxiang/SemEval2020-Task4-Commonsense-Validation-and-Explanation/c55b1a9e6cb66997675f85073e17a9522cf38c2c/ALL%20data/Dev%20Data/subtaskA_gold_answers.csv
    sha256: 405e8a28b1d79c19deb7855d44c46e9ac2e5d0d09dd2280476b21341fa492a95
    split: dev
    column: label
  - path: test/subtaskA_test_data.csv
    url: https://raw.githubusercontent.com/wangcunxiang/SemEval2020-Task4-Commonsense-Validation-and-Explanation/c55b1a9e6cb66997675f85073e17a9522cf38c2c/ALL%20data/Test%20Data/subtaskA_test_data.csv
    sha256: 801e49314f3d6b2dcb72f30cce58d1212b4d84c1fc9b7f1e1da27c6285a32814
    split: test
  - path: test/subtaskA_gold_answers.csv
    url: https://raw.githubusercontent.com/wangcunxiang/SemEval2020-Task4-Commonsense-Validation-and-Explanation/c55b1a9e6cb66997675f85073e17a9522cf38c2c/ALL%20data/Test%20Data/subtaskA_gold_answers.csv
    sha256: a0fb5a54d788975168d87e058339aa490842e89c94d0719d2ca3016b47a39836
    split: test
    column: label
