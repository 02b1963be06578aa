<?php

require __DIR__ . '/../autoload.php';

spl_autoload_register(static function (string $class): void {
    if (str_starts_with($class, 'Drover\\Tests\\')) {
        require __DIR__ . strtr(substr($class, strlen('Drover\\Tests')), '\\', '/') . '.php';
    }
});

putenv('DROVER_URL');
putenv('DROVER_TOKEN');
unset($_SERVER['DROVER_URL'], $_SERVER['DROVER_TOKEN'], $_ENV['DROVER_URL'], $_ENV['DROVER_TOKEN']);
