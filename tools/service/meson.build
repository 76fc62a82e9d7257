microhttpd = dependency('libmicrohttpd', version: '>=0.9.74', required: get_option('service'),
  disabler: true)
service = executable('weft-service', 'classify.c', 'main.c', include_directories: root,
  dependencies: [weft_dep, microhttpd, jansson, libm, dependency('threads')])
