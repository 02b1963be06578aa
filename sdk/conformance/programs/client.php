<?php

// Makes the calls that come on standard input, each as [name, arguments, options].

declare(strict_types=1);

require __DIR__ . '/../../php/autoload.php';

ini_set('memory_limit', '-1');
$camel = static fn ($name) => lcfirst(str_replace('_', '', ucwords($name, '_')));
$client = null;

while (($line = fgets(STDIN)) !== false) {
    [$name, $values, $options] = json_decode($line, true);
    $arguments = $values + array_combine(array_map($camel, array_keys($options)), $options);
    try {
        $value = match ($name) {
            'open' => $client = new Drover\Client(...$arguments),
            'fake' => $client = Drover\Client::fake(),
            'push_raw' => $client->push($values[0], new Drover\RawJson($values[1])),
            'push_nan' => $client->push('echo', [NAN]),
            default => $client->{$camel($name)}(...$arguments),
        };
        $answer = ['value' => $value instanceof Generator ? iterator_to_array($value, false) : $value];
    } catch (Drover\Exception\DroverException $error) {
        $class = str_replace('DroverException', 'DroverError', (new ReflectionClass($error))->getShortName());
        $answer = ['error' => $class, 'message' => $error->getMessage(), 'pushed' => $error->pushed];
    }
    echo json_encode($answer), "\n";
}
