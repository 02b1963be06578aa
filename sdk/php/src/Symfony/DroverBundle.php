<?php

declare(strict_types=1);

namespace Drover\Symfony;

use Symfony\Component\DependencyInjection\ContainerBuilder;
use Symfony\Component\DependencyInjection\Reference;
use Symfony\Component\HttpKernel\Bundle\Bundle;

/** Adds the Messenger transport `drover://` and the command `drover:work`. */
final class DroverBundle extends Bundle
{
    public function build(ContainerBuilder $container): void
    {
        $container->register(Feed::class, Feed::class);
        $container->register(DroverTransportFactory::class, DroverTransportFactory::class)
            ->setArguments([new Reference(Feed::class)])
            ->addTag('messenger.transport_factory');
        $container->register(WorkCommand::class, WorkCommand::class)
            ->setArguments([
                new Reference(Feed::class),
                new Reference('messenger.receiver_locator'),
                new Reference('event_dispatcher'),
            ])
            ->addTag('console.command', ['command' => 'drover:work', 'description' => WorkCommand::DESCRIPTION]);
    }
}
