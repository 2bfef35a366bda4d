cases:
  - prompt: What is wrong in ticket #12?
    expected_contains: disk
    exact_match: #ff0000
    params: {temperature:0.7}
  - prompt: &str or String?
    expected_contains: String
    params: {temperature: 0,2}
  - {prompt: Hello, world, expected_contains: Hello, params: {top_p: "0.2", temprature: 1e-1, model: other}}
